local arena_run = require("spec.support.arena_run")
local event_rules = require("spec.support.event_rules")
local league_run = require("spec.support.league_run")
local model_run = require("spec.support.model_run")
local support = require("spec.support")
local teams_run = require("spec.support.teams_run")

describe("the scripts, run in Lua 5.4, #processes #long", function()
  local server
  support.with_redis(function(_, started) server = started end)

  it("answer as a sorted list would", function()
    local relay = assert(io.popen("echo $$; exec lua5.4 spec/support/lua54_scripts.lua " .. server.port))
    local pid, port = relay:read("*l"), tonumber(relay:read("*l"))
    finally(function()
      os.execute("kill " .. pid)
      relay:close()
    end)
    for seed = 1, 8 do
      model_run(support.open({ port = port }), 5400 + seed, 60, { shards = seed % 2 + 1 })
    end
    for seed, fixed in ipairs({ {}, {}, { shards = 2 }, { ladder = true } }) do
      arena_run(support.open({ port = port }), 5500 + seed, 80, fixed)
      teams_run(support.open({ port = port }), 5600 + seed, 60, event_rules)
      league_run(support.open({ port = port }), 5700 + seed, 80, {}, event_rules)
      arena_run(support.open({ port = port }), 5800 + seed, 60, fixed, event_rules)
    end
  end)
end)
