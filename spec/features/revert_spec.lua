-- A revert undoes a cheat, however many writes it took and wherever it has got to.
local support = require("spec.support")

local must, raw, write = support.must, support.raw, support.write
local NOON, HOUR, DAY = 1798027200, 3600, 86400

describe("a revert", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(NOON))
  end)

  local function cheat(board, count, first)
    local rows = {}
    for n = 1, count do
      rows[n] = { player_id = "eve", fields = { score = 1 }, data = (first or 0) + n }
    end
    must(lb:set_entries(board, rows))
  end

  local function count_lines() return raw(server, "ZCARD", raw(server, "KEYS", "*:journal")[1]) end

  for kind, case in pairs({
    ["143 writes on a span of 7"] = { { period = { every = "day", span = 7 } }, 143 },
    ["1,000 writes on a span of 31"] = { { period = { every = "day", span = 31 } }, 1000 },
    ["3,000 writes"] = { { period = "day", tiebreak = "earliest" }, 3000 },
  }) do
    it("undoes " .. kind .. ", which the journal thins out", function()
      must(lb:create_board("b", support.merged(case[1], { operator = "add", journal_s = DAY })))
      must(lb:set_entry("b", "eve", { score = 20 }, { data = "fair" }))
      must(lb:set_time(NOON + HOUR))
      cheat("b", case[2])
      assert.is_true(count_lines() < 1100)
      local span = case[1].period.span or 1
      assert.equal(span, must(lb:revert_player("b", "eve", NOON + 10)))
      assert.equal(0, must(lb:revert_player("b", "eve", NOON + 10)))
      for _, at in ipairs({ NOON, NOON + (span - 1) * DAY }) do
        local entry = must(lb:get_entry({ name = "b", at = at }, "eve"))
        assert.same({ 20, "fair" }, { entry.fields.score, entry.data })
      end
    end)
  end

  it("goes back too far by at most five minutes, and never too little", function()
    must(lb:create_board("b", { operator = "add", journal_s = DAY }))
    for minute = 0, 39 do
      must(lb:set_time(NOON + 60 * minute))
      cheat("b", 50, 50 * minute)
    end
    for minute = 1, 39 do
      local after = must(lb:revert_player("b", "eve", NOON + 60 * minute - 1, { preview = true }))[1].after
      local score, is_thinned = after and after.score or 0, minute <= 20
      assert.is_true(score <= 50 * minute and score >= 50 * (minute - (is_thinned and 5 or 0)), minute .. " " .. score)
    end
  end)

  for kind, more in pairs({
    ["a plain board"] = {},
    ["shards"] = { shards = 3 },
    ["teams"] = { teams = true },
    ["a league"] = { period = "year", league = { tiers = { "only" } } },
  }) do
    it("reaches the snapshots whose payout has not begun, on " .. kind, function()
      local nightly = { every = "day", at = "21:00", pay = true }
      must(lb:create_board("b", support.merged(more, { operator = "add", journal_s = 9 * DAY, snapshots = nightly })))
      local board, nights = { name = "b", scope = more.teams and "lions" or nil }, {}
      local function record(entries, night)
        nights[night.id:sub(-2) - 22] = table.concat(support.column(entries, "player_id"), " ")
      end
      write(lb, board, "ada", 30, "eve", 20)
      must(lb:set_time(NOON + HOUR))
      write(lb, board, "eve", 9000, "bot", 8000)
      must(lb:set_time(NOON + DAY))
      lb:settle("b", function() return false end, { snapshots = true })
      must(lb:set_time(NOON + 2 * DAY))
      must(lb:maintain("b"))
      -- The first night holds up the second. A league's groups do not wait for each other.
      if not more.league then lb:settle("b", function() return false end, { snapshots = true }) end
      must(lb:set_time(NOON + 3 * DAY))
      for _, id in ipairs({ "eve", "bot" }) do
        must(lb:ban_player("b", id))
        assert.equal(1, must(lb:revert_player("b", id, NOON + 10)))
        must(lb:unban_player("b", id))
      end
      must(lb:settle("b", record, { snapshots = true }))
      assert.same({ "eve bot ada", "ada eve", "ada eve" }, nights)
    end)

    it("is not needed to correct a snapshot that waits for its payout, on " .. kind, function()
      must(lb:create_board("b", support.merged(more, { snapshots = true })))
      local board, paid = { name = "b", scope = more.teams and "lions" or nil }, nil
      write(lb, board, "ada", 30, "eve", 9000, "bot", 8000)
      must(lb:take_snapshot("b", "s", { pay = true }))
      local snapshot = support.merged(board, { snapshot = "s" })
      assert.is_true(must(lb:correct_entry(snapshot, "eve", { score = 20 })))
      assert.is_true(must(lb:correct_entry(snapshot, "bot", false)))
      must(lb:settle("b", function(entries) paid = support.column(entries, "player_id") end, { snapshots = true }))
      assert.same({ { "ada", "eve" }, 9000 }, { paid, support.score(lb, board, "eve") })
      support.fails("period_closed", "snapshot", lb:correct_entry(snapshot, "eve", { score = 21 }))
    end)
  end

  for layout, more in pairs({ packed = {}, wide = { tiebreak = "earliest" } }) do
    it("takes a player out of a " .. layout .. " snapshot's top, if those left out may be better", function()
      must(lb:create_board("b", support.merged(more, { journal_s = DAY, snapshots = { top = 1 } })))
      write(lb, "b", "ada", 50, "bo", 40, "x", 1, "y", 1, "z", 1)
      must(lb:set_time(NOON + HOUR))
      write(lb, "b", "x", 900, "y", 800, "z", 700)
      must(lb:take_snapshot("b", "s", { pay = true }))
      for _, id in ipairs({ "x", "y", "z" }) do
        must(lb:revert_player("b", id, NOON + 10))
      end
      assert.same({}, must(lb:top_n({ name = "b", snapshot = "s" }, 1)))
    end)
  end

  it("reaches a snapshot that was taken among lines that are thinned out", function()
    must(lb:create_board("b", { operator = "add", journal_s = DAY, snapshots = true }))
    write(lb, "b", "ada", 30, "eve", 20)
    must(lb:set_time(NOON + HOUR))
    for count = 1, 1200 do
      write(lb, "b", "eve", 1000)
      if count == 100 then must(lb:take_snapshot("b", "s", { pay = true })) end
    end
    must(lb:revert_player("b", "eve", NOON + 10))
    assert.equal(20, support.score(lb, { name = "b", snapshot = "s" }, "eve"))
  end)

  it("does not bring back what was cleared among lines that are thinned out", function()
    must(lb:create_board("b", { operator = "add", journal_s = DAY }))
    write(lb, "b", "eve", 20)
    must(lb:set_time(NOON + HOUR))
    cheat("b", 50)
    must(lb:clear_board("b"))
    cheat("b", 1500)
    must(lb:revert_player("b", "eve", NOON + 10))
    assert.is_nil(support.score(lb, "b", "eve"))
  end)

  it("reaches past lines that time has trimmed, but not past those that the last release dropped", function()
    must(lb:create_board("b", { operator = "add", journal_s = DAY }))
    write(lb, "b", "eve", 20)
    must(lb:set_time(NOON + 2 * DAY))
    cheat("b", 1200)
    assert.equal(1, must(lb:maintain("b")))
    assert.equal(20, must(lb:revert_player("b", "eve", NOON + 2 * DAY - HOUR, { preview = true }))[1].after.score)
    must(lb:set_time(NOON + 2 * DAY + HOUR))
    cheat("b", 1000)
    raw(server, "ZREMRANGEBYRANK", raw(server, "KEYS", "*:journal")[1], 0, -1001)
    support.fails("out_of_range", "reaches back only", lb:revert_player("b", "eve", NOON + 2 * DAY - HOUR))
  end)
end)
