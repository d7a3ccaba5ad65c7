local process = require("spec.support.process")
local support = require("spec.support")

describe("the Shield plugin #processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("names both versions in a host with another Lua", function()
    local own = os.getenv("LUA_VERSION") or "5.5"
    local other = own == "5.5" and "5.4" or "5.5"
    local path = process.built("plugin", "plugins/leaderboard.redis/bin/libshield_leaderboard_redis.so")
    local output, status = process.load_into_lua(other, "plugin", path)
    assert.equal(0, status, output)
    assert.matches(("built for Lua %s, and the host has Lua %s"):format(own, other), output)
  end)

  local VALGRIND = "valgrind -q --error-exitcode=9 --leak-check=full --errors-for-leak-kinds=definite,indirect "
    .. "--show-leak-kinds=definite,indirect"
  for manner, wrapper in pairs({ ["in a host with its own Lua"] = "", ["under valgrind"] = VALGRIND }) do
    it("serves C and Lua " .. manner, function()
      support.raw(server, "SET", "not-a-board", "x")
      local command = ("%s %s %d spec/plugin/script.lua"):format(wrapper, process.plugin_host(), server.port)
      assert.same({ "", 0 }, { process.shell(command) })
      assert.equal("819200047", support.raw(server, "ZSCORE", "lb:global", "player:1"))
      assert.equal(2, support.score(lb, "states", "closed"))
    end)
  end
end)
