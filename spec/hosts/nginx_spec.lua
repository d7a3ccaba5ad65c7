local json = require("dkjson")
local process = require("spec.support.process")
local start_nginx = require("spec.support.nginx")
local support = require("spec.support")

describe("under nginx #processes", function()
  local lb, server, nginx, path
  support.with_redis(function(...)
    lb, server = ...
    path = os.tmpname()
  end)
  after_each(function()
    os.remove(path)
    if nginx then nginx.stop() end
    nginx = nil
  end)

  local function start(variables) nginx = start_nginx("spec/nginx", server.url, "env " .. variables) end

  local function get(handler)
    local status, body = nginx.send("/" .. handler)()
    assert.equal(200, status)
    return body
  end

  -- The file is its owner's alone, so under root no worker can read it.
  local function write_config(pool_size)
    local config = support.merged(server.config, { pool_size = pool_size })
    local instances = { { id = "main", package = "leaderboard.redis", config = config } }
    local bindings = { ["leaderboard.default"] = "main", arena = "main" }
    process.write_file(json.encode({ plugins = { instances = instances, bindings = bindings } }), path)
  end

  describe("a worker, whose environment is cleared,", function()
    it("keeps the URL that the master opened", function()
      start("SPEC_MASTER_OPENS=1")
      assert.equal("updated", get("open_again"))
      assert.equal(1, support.score(lb, "b", "p"))
    end)

    for action, variable in pairs({ opened = "SPEC_MASTER_OPENS=1", ["only loaded the module"] = "" }) do
      it("has the file's bindings when the master " .. action, function()
        write_config(3)
        start(variable .. " SHIELD_LEADERBOARD_CONFIG=" .. path)
        assert.same({ 3, 3 }, { get("pool_size"), get("pool_size?binding=arena") })
      end)
    end

    it("is told why the master could not use the file", function()
      process.write_file("server: {}", path)
      start("SHIELD_LEADERBOARD_CONFIG=" .. path)
      assert.matches("^invalid_config: SHIELD_LEADERBOARD_CONFIG.*plugins", get("pool_size"))
    end)

    it("follows the file after a reload", function()
      write_config(3)
      start("SHIELD_LEADERBOARD_CONFIG=" .. path)
      assert.equal(3, get("pool_size"))
      write_config(4)
      nginx.reload()
      support.eventually(function() return get("pool_size") == 4 end)
    end)
  end)

  it("the listener starts again after nginx had no room for its timer", function()
    start("SPEC_MASTER_OPENS=1")
    assert.equal("updated", get("burst_of_timers?port=" .. server.port))
    support.eventually(function() return get("is_listening_after_a_call?port=" .. server.port) end)
    local log = nginx.stop()
    nginx = nil
    assert.matches("lua_max_running_timers are not enough", log)
  end)

  it("a call where Lua cannot yield fails, and leaves its request alone", function()
    start("SPEC_MASTER_OPENS=1")
    local seen = get("call_inside_gsub?port=" .. server.port)
    assert.same({ "handler_failed", "timeout" }, { seen.code, seen.ended_by })
    assert.is_number(seen.count)
    assert.matches("cannot yield", seen.message)
  end)
end)
