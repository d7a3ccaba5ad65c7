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

  it("has the version of Cargo.toml in the module, the command and the plugin", function()
    local version = process.read_file("Cargo.toml"):match('\nversion = "(.-)"')
    assert.equal(version, require("shield.leaderboard.redis").version)
    assert.equal("shield-leaderboard " .. version, (process.shell(process.command_line() .. " --version")))
    local manifest = process.read_file(process.built("plugin", "plugins/leaderboard.redis/manifest.yaml"))
    assert.equal(version, manifest:match("\nversion: (%S+)"))
    assert.equal(version, (process.shell(process.plugin_host() .. " --version")))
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

  if _VERSION == "Lua 5.4" then
    it("names both versions when it is loaded into Lua 5.5", function()
      local path = package.searchpath("shield.leaderboard.native", package.cpath)
      assert.same(
        { "shield-leaderboard was built for Lua 5.4, and this is Lua 5.5; take its build for this Lua", 0 },
        { process.load_into_lua("5.5", "module", path) }
      )
    end)
  end

  it("writes when a period has a round time to live #numbers", function()
    must(lb:create_board("b", { period = { every = "day", keep = 1 } }))
    -- The clock runs on, and most calls come within its first millisecond.
    for scope = 1, 50 do
      must(lb:set_time(NOON + 36 * 3600 - 1e5))
      must(lb:set_entry({ name = "b", scope = scope }, "ada", { score = 1 }))
    end
    assert.equal(50, #must(lb:list_scopes("b")))
  end)
end)
