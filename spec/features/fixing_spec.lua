-- When a league's groups are fixed, and what they then hold.
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must, write = support.must, support.write
local MONDAY, HOUR, WEEK = 1797811200, 3600, 7 * 86400
local LAST_WEEK = { name = "b", period = "previous" }

describe("a league's result", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(MONDAY))
  end)

  local function create(more)
    local league = { tiers = { "low", "high" }, size = 5, promote = 2 }
    must(lb:create_board("b", support.merged({ period = "week", league = league }, more or {})))
  end

  local function tier_of(id) return must(lb:get_league("b", id)).tier end

  local function payout(options)
    local lines = {}
    local function record(entries)
      for _, entry in ipairs(entries) do
        lines[#lines + 1] = table.concat({ entry.rank, entry.player_id, entry.next_tier }, " ")
      end
    end
    must(lb:settle("b", record, options))
    return lines
  end

  it("gives a player who was banned over the reset their entry back, and moves no tier", function()
    create()
    write(lb, "b", "ada", 50, "bo", 40, "cy", 30, "di", 20)
    must(lb:ban_player("b", "bo"))
    must(lb:set_time(MONDAY + WEEK))
    write(lb, "b", "ada", 1)
    assert.is_nil(support.score(lb, LAST_WEEK, "bo"))
    must(lb:unban_player("b", "bo"))
    assert.same({ 40, "low", "high" }, { support.score(lb, LAST_WEEK, "bo"), tier_of("bo"), tier_of("cy") })
    assert.equal("low", must(lb:set_entry("b", "bo", { score = 1 })).tier)
    must(lb:set_time(MONDAY + WEEK + HOUR))
    assert.same({ "1 ada high", "2 bo low", "2 cy high", "3 di low" }, payout())
  end)

  it("lets a cheat be reverted before such a pardon", function()
    create({ journal_s = 2 * WEEK })
    write(lb, "b", "ada", 50, "eve", 10)
    must(lb:set_time(MONDAY + HOUR))
    write(lb, "b", "eve", 9000)
    must(lb:ban_player("b", "eve"))
    must(lb:set_time(MONDAY + WEEK + HOUR))
    write(lb, "b", "ada", 1)
    assert.equal(1, must(lb:revert_player("b", "eve", MONDAY + 60)))
    must(lb:unban_player("b", "eve"))
    support.fails("period_closed", "final", lb:correct_entry(LAST_WEEK, "eve", { score = 60 }))
    assert.same({ "1 ada high", "2 eve low" }, payout())
  end)

  it("stays open to corrections through maintain, an export and a settle that waits", function()
    local path = os.tmpname()
    create({ period = { every = "week", keep = 4 } })
    write(lb, "b", "ada", 50, "bo", 40)
    must(lb:set_time(MONDAY + WEEK + HOUR))
    assert.same(
      { 0, 2, {} },
      { must(lb:maintain()), must(lb:export_board("b", path)), payout({ delay_s = 24 * HOUR }) }
    )
    os.remove(path)
    assert.is_true(must(lb:correct_entry(LAST_WEEK, "bo", { score = 60 })))
    assert.same({ "1 bo high", "2 ada low" }, payout())
  end)

  it("is fixed before its period expires, and no period stays longer for that", function()
    create({ period = { every = "week", keep = 1 } })
    for week = 0, 2 do
      must(lb:set_time(MONDAY + week * WEEK + HOUR))
      write(lb, "b", "p" .. week, 1)
    end
    assert.equal(1, must(lb:maintain("b")))
    assert.same({ "high", 2 }, { tier_of("p0"), #support.raw(server, "KEYS", "*:ranks:*") })
  end)

  it("is whole in a backup, at whichever point of the export a seat fixes it #processes", function()
    local path, at, is_running = os.tmpname(), 0, true
    finally(function() os.remove(path) end)
    while is_running do
      support.raw(server, "FLUSHALL")
      must(lb:set_time(MONDAY))
      create()
      write(lb, "b", "ada", 50, "bo", 40, "cy", 30)
      must(lb:set_time(MONDAY + WEEK + HOUR))
      local given = { config = server.config, now = MONDAY + WEEK + HOUR, path = path }
      local export = stepped("lb:export_board('b', given.path)", given)
      at, is_running = at + 2, export:run_to(at)
      write(lb, "b", "ada", 1)
      must(export:finish())
      must(lb:delete_board("b"))
      must(lb:import_board(path))
      assert.same({ "1 ada high", "2 bo high", "3 cy low" }, payout())
      assert.same({ "high", "high", "low" }, { tier_of("ada"), tier_of("bo"), tier_of("cy") })
    end
  end)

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
