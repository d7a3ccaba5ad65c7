-- When a league's groups are fixed, and what they then hold.
local support = require("spec.support")

local must, write = support.must, support.write
local MONDAY, WEEK = 1797811200, 7 * 86400
local LAST_WEEK = { name = "b", period = "previous" }

describe("a league's result", function()
  local lb
  support.with_redis(function(proxy)
    lb = proxy
    must(lb:set_time(MONDAY))
  end)

  local function create(more)
    local league = { tiers = { "low", "high" }, size = 5, promote = 2 }
    must(lb:create_board("b", support.merged({ period = "week", league = league }, more or {})))
  end

  local function tier_of(id) return must(lb:get_league("b", id)).tier end

  for kind, more in pairs({
    packed = {},
    ["packed with two fields"] = { fields = { "score", "level" } },
    wide = { tiebreak = "earliest" },
  }) do
    it("promotes nobody with 0, " .. kind, function()
      create(support.merged(more, { ranking = "competition" }))
      write(lb, "b", "ada", 1, "bo", 0, "cy", 0, "di", 0)
      must(lb:set_entry("b", "ed", { score = 0, level = more.fields and 9 }))
      must(lb:set_time(MONDAY + WEEK))
      write(lb, "b", "ada", 1)
      assert.same({ "high", "low", "low" }, { tier_of("ada"), tier_of("bo"), tier_of("ed") })
      assert.equal("stay", must(lb:get_league(LAST_WEEK, "bo")).entries[2].zone)
    end)
  end
end)
