-- Who counts as active.
local support = require("spec.support")

local ids, must = support.ids, support.must
local NOON, DAY = 1798027200, 86400

describe("idleness", function()
  local lb
  support.with_redis(function(proxy)
    lb = proxy
    must(lb:set_time(NOON))
  end)

  local function each_day(act)
    for day = 1, 4 do
      must(lb:set_time(NOON + day * DAY))
      act()
      must(lb:maintain("b"))
    end
  end

  it("spares a ladder's player who fights and loses", function()
    must(lb:create_board("b", { ladder = true, idle_s = 2 * DAY }))
    for _, id in ipairs({ "champion", "loser", "away" }) do
      must(lb:join_ladder("b", id))
    end
    each_day(function() assert.equal("unchanged", must(lb:swap_places("b", "champion", "loser")).status) end)
    assert.same({ "champion", "loser" }, ids(lb:top_n("b", 9)))
  end)

  it("spares a player whose version stays the same, but not one with only late writes", function()
    must(lb:create_board("b", { versions = true, idle_s = 2 * DAY }))
    must(lb:set_entry("b", "same", { score = 1 }, { version = 7 }))
    must(lb:set_entry("b", "late", { score = 1 }, { version = 8 }))
    each_day(function()
      must(lb:set_entry("b", "same", { score = 1 }, { version = 7 }))
      must(lb:set_entry("b", "late", { score = 1 }, { version = 7 }))
    end)
    assert.same({ "same" }, ids(lb:top_n("b", 9)))
  end)

  it("takes an entry that is short of qualifying, but not while its player is banned", function()
    must(lb:create_board("b", { qualifying = 10, idle_s = 2 * DAY }))
    support.write(lb, "b", "short", 1, "banned", 1)
    must(lb:ban_player("b", "banned"))
    each_day(function() end)
    must(lb:unban_player("b", "banned"))
    assert.same(
      { 0, 0, 1 },
      { must(lb:maintain("b")), #must(lb:find_player("short")), #must(lb:find_player("banned")) }
    )
    must(lb:set_time(NOON + 7 * DAY))
    assert.equal(1, must(lb:maintain("b")))
  end)
end)
