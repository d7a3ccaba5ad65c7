local process = require("spec.support.process")
local support = require("spec.support")

describe("the Shield plugin #processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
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
