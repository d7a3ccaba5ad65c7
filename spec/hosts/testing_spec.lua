local testing = require("shield.leaderboard.testing")

describe("a test server #processes", function()
  it("keeps its port while it is down, so that its clients cannot reach another test's server", function()
    local popen, drawn, repeated = io.popen, nil, nil
    -- A port is drawn by a shell command.
    local drawing = stub(io, "popen", function(command, ...)
      if not command:find("urandom") then return popen(command, ...) end
      drawn, repeated = repeated or popen(command):read("*n"), nil
      return popen("echo " .. drawn)
    end)
    local down = testing.start()
    down:kill()
    repeated = assert(drawn)
    local other = testing.start()
    finally(function()
      drawing:revert()
      down:stop()
      other:stop()
    end)
    assert.not_equal(down.port, other.port)
    down:restart()
    assert.equal("PONG", down:cli("PING"))
  end)
end)
