-- What differs from one machine to the next.
local process = require("spec.support.process")
local support = require("spec.support")

local must = support.must
local NOON = 1798027200

describe("the library #processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("knows a time zone that the host's database lacks", function()
    local folder = process.shell("mktemp -d")
    finally(function() process.shell("rm -r " .. folder) end)
    -- The smallest zone file: a header, one type of local time, and its name.
    local counts = ("\0"):rep(16) .. "\0\0\0\1\0\0\0\4"
    process.write_file("TZif" .. ("\0"):rep(16) .. counts .. ("\0"):rep(6) .. "UTC\0", folder .. "/UTC")
    must(lb:create_board("b", { period = { every = "day", time_zone = "PRC" } }))
    local code = 'print(must(lb:get_period("b")).starts_at)'
    assert.equal("1797955200", process.run(code, { config = server.config, now = NOON }, "TZDIR=" .. folder))
  end)
end)
