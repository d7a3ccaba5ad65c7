local faults = require("spec.support.faults")
local fixtures = require("spec.support.fixtures")
local support = require("spec.support")

local column, fails, ids, must, write = support.column, support.fails, support.ids, support.must, support.write
local MONDAY, HOUR, DAY = 1797811200, 3600, 86400
local RECORDED_AT = MONDAY + 7 * DAY + HOUR

fixtures(2, RECORDED_AT, function(source, open)
  local lb, server
  open(function(...)
    lb, server = ...
  end)
  before_each(function() must(lb:set_time(RECORDED_AT)) end)

  it("has a ladder with its nights: paid, due, and owed", function()
    assert.same({ "c", "b", "d", "a" }, ids(lb:top_n("arena", 10)))
    assert.same({ name = "丁" }, must(lb:get_entry("arena", "d")).data)
    local winners, first_grant = {}, nil
    must(lb:settle("arena", function(entries, night)
      winners[#winners + 1] = ("%s %s %s"):format(night.id:sub(-2), entries[1].player_id, entries[2].band)
      first_grant = first_grant or entries[1].grant_id
    end, { snapshots = true }))
    assert.same({ "22 a silver", "23 d silver", "24 d silver", "25 d silver", "26 d silver", "27 d silver" }, winners)
    assert.equal("7dddf7ed169c3863053ae4e2ecc53a89", first_grant)
    must(lb:unban_player("arena", "cheat"))
    assert.same({ 5, 6 }, { must(lb:get_rank("arena", "cheat")), must(lb:join_ladder("arena", "new")).rank })
  end)

  it("has a league's seats, results and tiers", function()
    local own = must(lb:get_league("league", "a"))
    assert.same({ "银", { period = "2026-W52", tier = "bronze", rank = 1, zone = "promote" } }, { own.tier, own.last })
    assert.equal("gold", must(lb:set_entry("league", "veteran", { score = 1 })).tier)
    local groups = {}
    must(
      lb:settle(
        "league",
        function(entries, group)
          groups[group.scope] = table.concat(column(entries, "player_id")) .. " " .. entries[1].next_tier
        end
      )
    )
    assert.same({ ["bronze:1"] = "def 银", ["bronze:2"] = "abc 银" }, groups)
  end)

  it("has teams with their totals, and their half-done payout", function()
    local teams = must(lb:top_n({ name = "guilds", teams = true }, 10))
    assert.same({ { "lions", "wolves", "owls" }, { 9, 7, 1 } }, { column(teams, "player_id"), column(teams, "score") })
    assert.same({ badge = "狮" }, teams[1].data)
    must(lb:ban_player("guilds", "a"))
    local paid = {}
    must(lb:settle("guilds", function(_, team) paid[team.scope] = { team.team_rank, team.team_total } end))
    assert.same({ wolves = { 2, 7 }, owls = { 3, 1 } }, paid)
  end)

  it("has a span and opening times", function()
    assert.equal(2 ^ 61, support.score(lb, "recent", "a"))
    assert.same({ "a" }, ids(lb:top_n({ name = "weekend", period = "previous" }, 10)))
    must(lb:set_time(RECORDED_AT + 2 * DAY))
    assert.equal(2 ^ 60, support.score(lb, "recent", "a"))
    fails("not_open", "has ended", lb:set_entry("weekend", "a", { score = 1 }))
  end)

  it("has an event's journal, profiles, snapshot, attempts, versions and idle times", function()
    assert.same({ "early", "late", "idle" }, ids(lb:top_n("cup", 10)))
    assert.same({ name = "早", level = 3 }, must(lb:get_entry("cup", "early")).profile)
    local heat = { name = "cup", snapshot = "heat" }
    assert.same({ "early" }, ids(lb:top_n(heat, 10)))
    assert.equal(66, math.floor(must(lb:percentile(heat, "early"))))
    assert.equal("once", must(lb:history("cup", "late"))[1].request_id)
    for _, id in ipairs({ "late", "early" }) do
      assert.equal(1, must(lb:revert_player("cup", id, RECORDED_AT - HOUR)))
    end
    local top = must(lb:top_n("cup", 2))
    assert.same({ "early", 50, "first" }, { top[1].player_id, top[1].fields.score, top[2].data })

    assert.equal("stale", must(lb:set_entry("cup", "late", { score = 60, seconds = 1 }, { version = 6 })).status)
    local result = must(lb:set_entry("cup", "short", { score = 15 }, { operator = "add", version = 9 }))
    assert.same({ 20, 1 }, { result.fields.score, result.attempts_left })
    fails("invalid_args", "score", lb:set_entry("cup", "new", { seconds = 1 }, { version = 1 }))
    must(lb:set_time(MONDAY + 16 * DAY + HOUR))
    must(lb:maintain("cup"))
    assert.same({ "early", "late", "short" }, ids(lb:top_n("cup", 10)))
  end)

  it("has the write that came during a rebuild which was cut off", function()
    -- The lease goes by Redis's clock, which may be behind that of the recording.
    faults.expire_leases({ server })
    write(lb, "interrupted", "r", 0)
    assert.same({ "p", "q", "r" }, ids(lb:top_n("interrupted", 10)))
  end)

  if source == "dump" then
    it("remembers the request ids of fights and moves", function()
      assert.equal("duplicate", must(lb:swap_places("arena", "d", "c", { request_id = "fight" })).status)
      assert.is_true(
        must(lb:move_entry({ name = "guilds", scope = "wolves" }, "moved", "owls", { request_id = "move" }))
      )
    end)
  end
end)
