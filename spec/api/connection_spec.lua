local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, raw = support.fails, support.must, support.raw

describe("a database number", function()
  local server
  support.with_redis(function(_, started) server = started end, { settings = { "databases 400" } })

  it("may be any that the server has", function()
    for db, config in pairs({
      [62] = { port = server.port, db = 62 },
      [300] = { url = server.url .. "/300" },
      [399] = { url = "unix://" .. server.socket .. "?db=399" },
    }) do
      support.write(support.open(config), "b", "p", 1)
      assert.truthy(raw(server, "INFO", "keyspace"):find("db" .. db .. ":"))
    end
  end)

  it("is refused by a server that lacks it, and at once if no server could have it", function()
    local lb = support.open(server.config, { db = 400 })
    assert.is_false(fails("connection_failed", { "out of range", "db" }, lb:ping()).retryable)
    for _, config in ipairs({ { db = -1 }, { db = 2 ^ 31 }, { url = server.url .. "/-1" } }) do
      fails("invalid_config", "db", false, select(2, redis(config)))
    end
  end)
end)

describe("a password in the wrong place", function()
  local server
  support.with_redis(function(_, started) server = started end)

  local function message_of(config)
    local lb, err = redis(config)
    if lb then err = select(2, lb:ping()) end
    return err.message
  end

  for _, path in ipairs({ "&pass=hunter2", ";password=hunter2", "%3Fpass=hunter2", "/:hunter2@/redis.sock" }) do
    it(
      "is not shown as the path of a socket: " .. path,
      function() assert.not_matches("hunter2", message_of("unix://" .. server.dir .. "/none" .. path)) end
    )
  end

  it("is not taken for a part of the host, or of the path that it follows", function()
    for _, url in ipairs({
      "redis://localhost,password=hunter2",
      "rediss://localhost&pass=hunter2",
      "unix://" .. server.socket .. "&pass=hunter2",
    }) do
      local err = fails("invalid_config", "url", false, select(2, redis(url)))
      assert.not_matches("hunter2", err.message)
    end
  end)

  it("is not shown as the name of a master or of a file", function()
    local url = "redis://:hunter2@host"
    local watcher = testing.start_sentinel()
    finally(function() watcher:stop() end)
    for _, config in ipairs({
      { sentinel = { master = url, nodes = watcher.config.sentinel.nodes } },
      { sentinel = { master = url, nodes = { server.host .. ":" .. server.port } } },
      { tls = { ca_file = url } },
      { tls = { cert_file = "a", key_file = "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----" } },
    }) do
      assert.not_matches("hunter2", message_of(config))
    end
  end)

  it("does not rule out a socket with an @ in its path", function()
    local link = server.dir .. "/redis@1.sock"
    process.shell(("ln -s %s %s"):format(server.socket, link))
    must(redis("unix://" .. link):ping())
  end)
end)

describe("a Redis with no room for another client", function()
  it("is no reason to check the login", function()
    local server = testing.start({ settings = { "maxclients 1" } })
    finally(function() server:stop() end)
    support.must(support.open(server.config):ping())
    local err =
      support.fails("connection_failed", "refused the connection", support.open(server.config, { db = 1 }):ping())
    assert.same({ true }, { err.retryable, err.message:match("password") })
  end)
end)
