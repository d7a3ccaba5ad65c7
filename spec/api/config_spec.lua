local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, raw = support.fails, support.must, support.raw
local PASSWORD = "s3cr:et/@ 密"

describe("configuration", function()
  local server
  support.with_redis(function(_, started) server = started end, { password = PASSWORD })

  local function app(config)
    return {
      plugins = {
        instances = { { id = "main", package = "leaderboard.redis", config = config } },
        bindings = { ["leaderboard.default"] = "main" },
      },
    }
  end

  local function yaml(db)
    return ([[
# The game's own settings come first.
server: { name: "game", ports: { 1: a }, secret: !vault key }
plugins:
  directory: "./plugins"
  instances:
    - id: cache
      package: cache.redis
      config: { anything: [1, 2] }
    - id: leaderboard.global
      package: leaderboard.redis
      required: true
      config:
        host: 127.0.0.1
        port: "%d"   # quoted, as a template would leave it
        db: %d
        password: '%s'
  bindings:
    cache.default: cache
    leaderboard.default: leaderboard.global
]]):format(server.port, db, PASSWORD)
  end

  local function configure_file(text)
    local path = process.write_file(text)
    local ok, err = redis.configure(path)
    os.remove(path)
    return ok, err
  end

  local function writes_to(db, proxy)
    support.write(proxy, "b", "p", 1)
    assert.truthy(raw(server, "INFO", "keyspace"):find("db" .. db .. ":"))
  end

  it("takes no default for settings that went missing", function()
    fails(
      "invalid_config",
      { '"Config"', "under config" },
      configure_file((yaml(1):gsub("  config:\n", "  Config:\n")))
    )
    fails("invalid_config", "config is missing", redis.configure(app(nil)))
    fails("invalid_config", "config.db has no value", configure_file((yaml(1):gsub("db: 1", "db:"))))
    fails(
      "invalid_config",
      "config.password has no value",
      configure_file((yaml(1):gsub("password: [^\n]*", "password:")))
    )
    fails(
      "invalid_config",
      "config.tls has a key with no",
      configure_file((yaml(1):gsub("db: 1", "tls: { ca_file: }")))
    )
  end)

  local function refused(code, texts, proxy, err)
    assert.is_nil(proxy)
    assert.falsy(fails(code, texts, false, err).message:find("hunter2"))
  end

  for form, save in pairs({
    ["as it is"] = function(text) return text end,
    ["with a BOM and CRLF"] = function(text) return "\239\187\191" .. text:gsub("\n", "\r\n") end,
    ["with a document marker and no last newline"] = function(text) return "---\n" .. text:sub(1, -2) end,
  }) do
    it("comes from app.yaml " .. form, function()
      must(configure_file(save(yaml(3))))
      writes_to(3, redis("leaderboard.default"))
    end)
  end

  it("comes from JSON, indented with tabs", function()
    local text = require("dkjson").encode(app(support.merged(server.config, { db = 4 })), { indent = true })
    must(configure_file("\239\187\191" .. text:gsub("  ", "\t")))
    writes_to(4, redis())
  end)

  it("comes from a URL, over TCP or a Unix socket", function()
    writes_to(5, redis(server.url .. "/5"))
    writes_to(6, redis({ url = "unix://" .. server.socket .. "?db=6", password = PASSWORD }))
    writes_to(7, redis(support.merged(server.config, { host = "localhost", db = 7 })))
  end)

  it("comes from the environment until configure is called", function()
    local code = "must(require('shield.leaderboard.redis')():set_entry('b', 'p', { score = 1 }))"
    local path = process.write_file(yaml(9))
    process.run(code, nil, "SHIELD_LEADERBOARD_URL=" .. server.url .. "/8")
    process.run(code, nil, "SHIELD_LEADERBOARD_URL=" .. server.url .. "/10 SHIELD_LEADERBOARD_CONFIG=" .. path)
    os.remove(path)
    assert.same({ "8", "9" }, { raw(server, "INFO", "keyspace"):match("^[^d]*db(%d+):[^d]*.-db(%d+):[^\n]*%s*$") })
    assert.matches(
      "invalid_config: SHIELD_LEADERBOARD_CONFIG",
      process.run(
        "print((select(2, require('shield.leaderboard.redis')())))",
        nil,
        "SHIELD_LEADERBOARD_CONFIG=" .. path
      )
    )
  end)

  it("logs in as an ACL user with the rights that the manual lists", function()
    local rights = process.read_file("docs/configuration.md"):match("ACL SETUSER game ([^\n]+)")
    local words = {}
    for word in rights:gmatch("%S+") do
      words[#words + 1] = word
    end
    raw(server, "ACL", "SETUSER", "game", support.unpack(words))
    local lb = support.open(server.config, { username = "game", password = "change-me", db = 1 })
    require("spec.support.model_run")(lb, 3, 60, nil, "lb:")
    must(lb:ping())
    must(lb:create_board("lb:other"))
    must(lb:alter_board("lb:other", { shards = 2 }))
    assert.equal(2, #must(lb:list_boards()))
    must(lb:delete_board("lb:other"))
  end)

  it("is followed by live proxies, and the same settings change nothing", function()
    must(redis.configure(app(support.merged(server.config, { db = 1 }))))
    local lb = redis()
    must(lb:create_board("b", { fields = { "score", "level" } }))
    must(redis.configure(app(support.merged(server.config, { db = 1 }))))
    assert.equal(1, must(lb:stats()).pool.open)
    fails("invalid_config", "port", redis.configure(app({ port = 0 })))
    writes_to(1, lb)
    assert.equal(1, #must(lb:top_n("b", 1, { cached = true })))
    must(redis.configure(app(support.merged(server.config, { db = 2 }))))
    assert.equal(0, #must(lb:top_n("b", 1, { cached = true })))
    writes_to(2, lb)
    assert.equal(0, must(lb:get_entry("b", "p")).fields.level)
    local renamed = app(server.config)
    renamed.plugins.bindings = { other = "main" }
    must(redis.configure(renamed))
    fails("module_unavailable", { "leaderboard.default", "other" }, lb:ping())
    refused("module_unavailable", "nope", redis("nope"))
  end)

  it("opens no connection until a call needs one", function()
    local lb = support.open(server.config)
    assert.same({ size = 8, open = 0, in_use = 0 }, must(lb:stats()).pool)
    must(lb:ping())
    must(lb:ping())
    lb:top_n("b", 0)
    local stats = must(lb:stats())
    assert.same({ 3, 2, 1, { invalid_args = 1 } }, { stats.calls, stats.round_trips, stats.pool.open, stats.errors })
  end)

  it("names the key that is wrong, and never shows a password", function()
    for key, config in pairs({
      ["config.port"] = { port = 70000 },
      ["config.db"] = { db = -1 },
      prot = { prot = 1 },
      command_timeout_ms = { command_timeout_ms = 99 },
      connect_timeout_ms = { connect_timeout_ms = 60001 },
      ["config.strict"] = { strict = "maybe" },
      ["config.compat"] = { compat = "zeze" },
      ["config.host"] = { host = "redis://:hunter2@host" },
      ["config.cluster"] = { cluster = { "no-port" } },
      ["sentinel.master"] = { sentinel = { nodes = { "a:1" } } },
      ["tls.key_file"] = { tls = { cert_file = "a" } },
      ["tls.ca_file"] = { tls = { ca_file = "/no/such/file" } },
      ["cannot be combined"] = { url = "redis://:hunter2@a", port = 1 },
      ["put it in quotes"] = { password = 123 },
    }) do
      refused("invalid_config", key, redis(support.merged({ password = "hunter2" }, config)))
    end
    for _, url in ipairs({
      "redis://:hunter2@a/-1",
      "http://:hunter2@a",
      "redis:/:hunter2@a",
      "redis://:hunter2@a:x",
      "rediss://:hunter2@a#insecure",
      "redis://a?password=hunter2",
    }) do
      refused("invalid_config", "url", redis(url))
    end
    assert.falsy(tostring(redis("redis://:hunter2@127.0.0.1:1")):find("hunter2"))
  end)

  it("names what is wrong with a file", function()
    local good = yaml(0):gsub("password: '[^']*'", "password: hunter2")
    for _, case in ipairs({
      { "plugins.instances[2].config.db", (good:gsub("db: 0", "db: sixteen")) },
      { "line 1", (good:gsub("password: ", 'password: "')) },
      { "line 1", (good:gsub("        password", "\tpassword")) },
      { "belongs under config", (good:gsub("        password", "      password")) },
      { "leaderboard.globl", (good:gsub("default: leaderboard.global", "default: leaderboard.globl")) },
      { "no instance", (good:gsub("package: leaderboard.redis", "package: leaderboard")) },
      { "password:", (good:gsub("config:\n.-  bindings", "config: { password:hunter2 }\n  bindings")) },
      { "config.db", (good:gsub("db: 0", "db: .inf")) },
      { "put it in quotes", (good:gsub("hunter2", "12e3456")) },
      { "plugins", "server: {}" },
      { "line 3: the text is not UTF-8", "a: 1\r\nb: 2\r\n# \176\172 hunter2" },
      { "UTF-8", "\255\254p\0" },
    }) do
      assert.falsy(fails("invalid_config", case[1], configure_file(case[2])).message:find("hunter2"))
    end
    assert.falsy(fails("invalid_config", "read", redis.configure("redis://:hunter2@a")).message:find("hunter2"))
    fails("invalid_config", "path", redis.configure(""))
    fails("invalid_config", "/no/such/app.yaml", redis.configure("/no/such/app.yaml"))
    fails("invalid_config", "app.yaml", redis.configure("C:\\game\\app.yaml"))
    for _, realm in ipairs({ "s17 password:hunter2", "redis://:hunter2@h:" }) do
      assert.falsy(fails("invalid_config", "realm", redis.configure(app({ realm = realm }))).message:find("hunter2"))
    end
  end)

  it("never shows a password that is in the wrong place", function()
    local url = "redis://:hunter2@a"
    local function file(config, more)
      local instance = ("{ id: main, package: leaderboard.redis, config: %s }"):format(config)
      return ("plugins: { instances: [%s], %s }"):format(instance, more or "")
    end
    for _, case in ipairs({
      { "bindings.leaderboard.default", file("{}", "bindings: { leaderboard.default: '" .. url .. "' }") },
      { "quotes", file("{ password: abc,hunter2 }") },
      { "quotes", file("{ password: abc,hunter2:x }") },
      { "quotes", file("{ url: redis://:abc,hunter2@a }") },
      { "quotes", file("{ sentinel: { master: m, nodes: ['a:1'], password: abc,hunter2 } }") },
      { "config key", file("{ password: abc,hunter2@a: 1 }") },
      { "line 1", file("{ password: abc,hunter2,hunter2 }") },
      { "line 1", file("{ password: *hunter2 }") },
      { "config.tls", file("{ tls: '" .. url .. "' }") },
      { "config.compat", file("{ compat: '" .. url .. "' }") },
      { "repeats", (file("{}"):gsub("%[(.*)%]", "[%1, %1]"):gsub("main", "'" .. url .. "'")) },
      { "mapping", url },
    }) do
      local message = fails("invalid_config", case[1], configure_file(case[2])).message
      assert.falsy(message:find("hunter2"), message)
    end
    must(configure_file(file("{ port: 1 }", "bindings: { '" .. url .. "': main }")))
    refused("module_unavailable", "nope", redis("nope"))
    refused("module_unavailable", "unknown binding", redis("a:6379,hunter2"))
  end)

  describe("ignores what belongs to others:", function()
    local aliases = "[&one 1" .. (", *one"):rep(300) .. "]"
    for what, text in pairs({
      ["numbers that JSON lacks"] = "[.inf, -.inf, .nan, 1e999, 12345678901234567890123, -12345678901234567890123]",
      ["many aliases"] = aliases,
      ["keys that are not text"] = "{ 1: a, ~: b, [1, 2]: c, { x: 1 }: d, true: e }",
      tags = "[!vault key, !Ref { a: 1 }, !!set { a, b }]",
    }) do
      it(what, function()
        for db, place in ipairs({ 'name: "game"', 'directory: "./plugins"', "anything: %[1, 2%]" }) do
          must(configure_file((yaml(db):gsub(place, "other: " .. text))))
          writes_to(db, redis())
        end
      end)
    end

    it("anything in a table", function()
      local document, odd = app(support.merged(server.config, { db = 5 })), { math.huge, print, key = "\255" }
      odd.cycle = odd
      document.plugins.other, document.plugins.bindings.other = odd, odd
      table.insert(document.plugins.instances, { id = "cache", package = "cache.redis", config = odd })
      table.insert(document.plugins.instances, { id = "redis", package = "redis.driver", config = { hook = print } })
      must(redis.configure(document))
      writes_to(5, redis())
      fails("invalid_config", { "instances[1].config.port", "function" }, redis.configure(app({ port = print })))
    end)
  end)

  it("refuses a file whose aliases multiply without end", function()
    local lines = { "a0: &a0 [x]" }
    for level = 1, 12 do
      lines[#lines + 1] = ("a%d: &a%d [%s]"):format(level, level, ("*a" .. level - 1 .. ","):rep(9))
    end
    fails("invalid_config", "line", configure_file(table.concat(lines, "\n") .. "\n" .. yaml(0)))
  end)

  describe("of an instance that depends on a redis.driver", function()
    local function configure(own, drivers, wired_to)
      local document = app(own)
      document.plugins.instances[1].dependencies = { redis = wired_to or "redis.main" }
      document.plugins.instances[2] = { id = "redis.main", package = "redis.driver", config = drivers }
      document.plugins.instances[3] = { id = "cache", package = "cache.redis" }
      return redis.configure(document)
    end

    local function driver(more) return support.merged(server.config, { mode = "single", pool_size = 5 }, more or {}) end

    -- The pool's size shows whose settings were taken, before anything is sent.
    local function open_with_pool(size)
      local lb = redis()
      assert.equal(size, must(lb:stats()).pool.size)
      return lb
    end

    it("is the driver's", function()
      must(configure(nil, driver({ db = 3, tls = { enabled = false }, unknown = 1 })))
      writes_to(3, open_with_pool(5))
    end)

    it("keeps its own settings", function()
      must(configure({ strict = true, db = 4 }, driver({ db = 3 })))
      local lb = open_with_pool(5)
      fails("board_not_found", "typo", lb:set_entry("typo", "p", { score = 1 }))
      must(lb:create_board("b"))
      writes_to(4, lb)
    end)

    it("takes nothing from the driver if it has an address", function()
      must(configure({ url = server.url }, driver({ port = 1, password = "other", db = 3, mode = "cluster" })))
      writes_to(0, open_with_pool(8))
    end)

    it("is refused when the driver's Redis cannot be told", function()
      for _, wired_to in ipairs({ "redis.mian", "cache", "redis://:hunter2@a" }) do
        local err = fails("invalid_config", "instances[1].dependencies.redis", configure({}, driver(), wired_to))
        assert.falsy(err.message:find("hunter2"))
      end
      fails("invalid_config", "instances[2].config.port", configure({}, driver({ port = 0 })))
      fails("invalid_config", { "config.mode", "own address" }, configure({}, driver({ mode = "cluster" })))
      fails("invalid_config", { "config.tls", "own address" }, configure({}, driver({ tls = { enabled = true } })))
    end)
  end)

  it("fails at once on a wrong or missing password", function()
    local err = fails("connection_failed", "WRONGPASS", support.open(server.config, { password = "hunter2" }):ping())
    assert.is_false(err.retryable)
    assert.falsy(err.message:find("hunter2"))
    fails("connection_failed", "set password", support.open({ port = server.port }):set_entry("b", "p", { score = 0 }))
  end)

  it("keeps the password out of an error that echoes it", function()
    local echoing = testing.start({ settings = { 'rename-command AUTH ""' } })
    finally(function() echoing:stop() end)
    local err =
      fails("connection_failed", "unknown command", support.open(echoing.config, { password = "hunter2" }):ping())
    assert.falsy(err.message:find("hunter2"))
  end)
end)
