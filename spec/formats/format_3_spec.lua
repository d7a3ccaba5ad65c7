local faults = require("spec.support.faults")
local fixtures = require("spec.support.fixtures")
local support = require("spec.support")

local column, fails, ids, must = support.column, support.fails, support.ids, support.must
local MONDAY, HOUR, DAY = 1797811200, 3600, 86400
local RECORDED_AT = MONDAY + 7 * DAY + HOUR
local ALL = { all = true }

local function finish_merge(lb) return must(lb:merge_realms({ "eu2" }, "eu1")) end

fixtures(3, RECORDED_AT, function(source, open)
  local lb, server
  open(function(...)
    lb, server = ...
    faults.expire_leases({ server })
  end)
  before_each(function() must(lb:set_time(RECORDED_AT)) end)

  it("has realms with their shared profiles, times and revisions", function()
    local top = must(lb:top_n({ name = "power", realms = { "cn:s1", "cn:s2" } }, 10))
    assert.same(
      { { "cheat", "3001", "1", "1" }, { 999, 300, 200, 100 } },
      { column(top, "player_id"), column(top, "score") }
    )
    assert.same({ "玩家3", "玩家2", "玩家1" }, { top[2].profile.name, top[3].profile.name, top[4].profile.name })
    assert.equal(MONDAY / 60, math.floor(top[2].reached_at / 60))
    local s2 = lb:realm("cn:s2")
    assert.same({ true, "outdated" }, { s2:create_board("power", { revision = 1 }) })
    must(s2:create_board("later", { profiles = "realm" }))
    support.write(s2, "later", 1, 1)
    assert.same({ name = "玩家2" }, must(s2:get_entry("later", 1)).profile)
  end)

  it("has a realm that is merged, and counts neither it nor its matches again", function()
    local s1 = lb:realm("cn:s1")
    fails("period_closed", "merged into", lb:set_entry("cn:s3:power", 1, { score = 1 }))
    local again = must(lb:merge_realms({ "cn:s3" }, "cn:s1", { map_id = function(id) return id == "1" and 3001 end }))
    assert.same({ { board = "power", entries = 1, dropped = 1 } }, again)
    local result = must(s1:set_entry("power", 3001, { score = 300 }, { request_id = "match" }))
    assert.same({ "duplicate", 300 }, { result.status, result.fields.score })
  end)

  it("has a whole merge that was cut off", function()
    fails("period_closed", "merged into", lb:set_entry("eu2:kills", "b", { score = 3 }))
    assert.same({ { board = "kills", entries = 1, dropped = 0 } }, finish_merge(lb))
    assert.same({ "b", "a" }, ids(lb:top_n("eu1:kills", 10)))
  end)

  it("has the bans of nested realms", function()
    assert.same(
      { true, false },
      { must(lb:is_banned("cn:s1:power", "cheat")), (must(lb:is_banned("cn:s2:power", "cheat"))) }
    )
    -- A backup is of one board.
    if source == "dump" then
      assert.same({ "cheat" }, must(lb:realm("cn"):list_bans(ALL)).player_ids)
      for name, status in pairs({ ["cn:s9:new"] = "banned", ["cn:s2:new"] = "updated" }) do
        must(lb:create_board(name))
        assert.equal(status, must(lb:set_entry(name, "cheat", { score = 1 })).status)
      end
    end
    must(lb:realm("cn"):unban_player(ALL, "cheat"))
    assert.equal(1, must(lb:get_rank("cn:s1:power", "cheat")))
  end)

  it("has a rating with its carry, its attempts, and a half-paid week that outlives keep", function()
    assert.equal(1200, must(lb:get_entry("rating", "a", { unranked = true })).fields.score)
    local result = must(lb:set_entry("rating", "b", { score = 5000 }))
    assert.same({ 3000, 0 }, { result.fields.score, result.attempts_left })
    must(lb:set_time(RECORDED_AT + DAY))
    assert.equal(2, must(lb:get_entry("rating", "b", { unranked = true })).attempts_left)

    must(lb:set_time(RECORDED_AT + 30 * DAY))
    local paid = {}
    must(lb:settle("rating", function(entries, week)
      for _, entry in ipairs(entries) do
        paid[#paid + 1] = table.concat({ week.id, entry.rank, entry.player_id, entry.band }, " ")
      end
    end))
    assert.same({ "2026-W52 2 b rest", "2026-W52 3 d rest", "2026-W52 4 c rest", "2026-W53 1 b master" }, paid)
  end)

  it("has booked snapshots: paid, owed with its own bands, and still to come", function()
    assert.is_false(must(lb:take_snapshot("rush", "day 9", { at = MONDAY + 9 * DAY, pay = true })))
    must(lb:set_time(MONDAY + 10 * DAY))
    support.write(lb, "rush", "a", 99)
    local winners = {}
    must(
      lb:settle(
        "rush",
        function(entries, snapshot) winners[snapshot.id] = { entries[1].player_id, entries[1].band } end,
        { snapshots = true }
      )
    )
    assert.same({ ["day 3"] = { "a", "first" }, ["day 9"] = { "b" } }, winners)
  end)

  it("has tied teams in the order of their times, and a move that later writes follow", function()
    assert.same({ "owls", "bears", "wolves" }, ids(lb:top_n({ name = "guilds", teams = true }, 10)))
    assert.equal("bears", must(lb:set_entry({ name = "guilds", scope = "owls" }, "moved", { score = 1 })).scope)
  end)

  it("has an entry whose idle time a ban has stopped", function()
    must(lb:unban_player("active", "banned"))
    must(lb:set_time(RECORDED_AT + 3 * DAY))
    must(lb:maintain("active"))
    assert.same({ "banned" }, ids(lb:top_n("active", 10)))
    assert.same({ "idle", "write" }, column(must(lb:history("active", "away")), "cause"))
  end)

  it("has a league's player who was banned over the reset", function()
    assert.equal("high", must(lb:get_league("league", "a")).tier)
    must(lb:unban_player("league", "banned"))
    local own = must(lb:get_league({ name = "league", period = "previous" }, "banned"))
    assert.same({ "banned", 1, "stay" }, { own.entries[1].player_id, own.entries[1].rank, own.entries[1].zone })
  end)

  it("remembers a finished merge, and the rows of one that stopped", function()
    assert.same({ true, 1, { duplicate = 1 } }, { lb:merge_boards("week 1", "season") })
    must(lb:correct_entry("season", "a", { score = 20 }))
    assert.same({ true, 2, { duplicate = 1 } }, { lb:merge_boards("week 2", "season") })
    assert.same({ 120, 1 }, column(must(lb:top_n("season", 10)), "score"))
  end)
end, finish_merge)
