local stepped = require("spec.support.stepped")
local support = require("spec.support")

local column, fails, must, raw, write = support.column, support.fails, support.must, support.raw, support.write
local MONDAY, HOUR, DAY = 1797811200, 3600, 86400

support.on_each_deployment("the support desk", function(world)
  local lb
  local function at(seconds) must(lb:set_time(MONDAY + seconds)) end
  before_each(function()
    lb = world.lb
    at(0)
  end)

  it("finds a player on every board, hidden or not", function()
    must(lb:create_board("week", { period = "week", shards = 3 }))
    must(lb:set_entry({ name = "week", scope = "eu" }, "p", { score = 5 }, { data = { name = "艾达" } }))
    write(lb, "all", "p", 1, "q", 2)
    must(lb:ban_player("week", "p"))
    assert.same({
      { board = "all", period = "total", rank = 2, fields = { score = 1 }, hidden = false },
      {
        board = "week",
        period = "2026-W52",
        scope = "eu",
        rank = 0,
        fields = { score = 5 },
        data = { name = "艾达" },
        hidden = true,
      },
    }, must(lb:find_player("p")))
    assert.same({}, must(lb:find_player("q", { boards = { "week", "absent" } })))
  end)

  it("lists every ban in pages, also while bans come and the board is rebuilt", function()
    must(lb:create_board("b", { shards = 2 }))
    assert.same({ player_ids = {} }, must(lb:list_bans("b")))
    for n = 1, 1300 do
      must(lb:ban_player("b", "p" .. n))
    end
    local function listed(between_pages)
      local seen, rows, page = {}, 0, {}
      repeat
        page = must(lb:list_bans("b", { limit = 70, cursor = page.next }))
        assert.is_true(#page.player_ids == 70 or not page.next)
        for _, id in ipairs(page.player_ids) do
          seen[id], rows = true, rows + 1
        end
        between_pages(rows)
      until not page.next
      for n = 1, 1300 do
        assert.is_true(seen["p" .. n])
      end
      return rows
    end
    assert.equal(1300, listed(function() end))
    listed(function(rows) must(lb:ban_player("b", "late" .. rows)) end)
    listed(function(rows) return rows == 140 and must(lb:alter_board("b", { shards = 3 })) end)
    fails("invalid_args", "cursor", lb:list_bans("b", { cursor = "x" }))
  end)

  it("corrects a hidden entry of a closed period, until its payout has begun", function()
    local definition = { period = "week", shards = 2, fields = { { name = "score", max = 100 } } }
    must(lb:create_board("b", definition))
    write(lb, "b", "cheat", 100, "p", 7, "q", 6)
    must(lb:ban_player("b", "cheat"))
    must(lb:close_board("b"))
    assert.is_true(must(lb:correct_entry("b", "cheat", { score = 3 })))
    assert.is_false(must(lb:correct_entry("b", "cheat", { score = 3 })))
    assert.is_true(must(lb:correct_entry("b", "q", { score = 500 })))
    assert.same({ "q", "p" }, support.ids(lb:top_n("b", 5)))
    must(lb:unban_player("b", "cheat"))
    assert.same({ 500, 7, 3 }, column(must(lb:top_n("b", 5)), "score"))
    fails("handler_failed", "", lb:settle("b", function() return false end))
    fails("period_closed", "payout has begun", lb:correct_entry("b", "p", false))
    must(lb:alter_board("b", support.merged(definition, { shards = 3 })))
    fails("period_closed", "payout has begun", lb:correct_entry("b", "p", false))
    must(lb:settle("b", function() end))
    fails("period_closed", "payout has begun", lb:correct_entry("b", "new", { score = 1 }))
    fails("invalid_args", "or false", lb:correct_entry("b", "p"))
  end)

  it("corrects a period of a board with a span, and keeps what was won since", function()
    must(lb:create_board("b", { operator = "add", period = { every = "day", span = 2 } }))
    local first = 1800000000
    for day, score in ipairs({ 100, 7 }) do
      lb:set_time(first + (day - 1) * 86400)
      write(lb, "b", "p", score)
    end
    must(lb:correct_entry({ name = "b", at = first }, "p", { score = 90 }))
    local function score(day) return support.score(lb, { name = "b", at = first + day * 86400 }, "p") end
    assert.same({ 90, 97, 7 }, { score(0), score(1), score(2) })
    must(lb:correct_entry({ name = "b", at = first }, "p", { score = 95 }))
    assert.same({ 95, 97, 7 }, { score(0), score(1), score(2) })
  end)

  for operator, expected in pairs({
    add = { 100, 10, 40, 35, 30 },
    best = { 100, 10, 30, 30, 30 },
    set = { 100, 10, 30, 30, 30 },
  }) do
    it("leaves honest scores that are below the wrong one in a span's later periods, under " .. operator, function()
      must(lb:create_board("b", { operator = operator, period = { every = "day", span = 3 } }))
      for day, score in ipairs({ 100, operator == "set" and 100 or 5, 30 }) do
        at((day - 1) * DAY)
        write(lb, "b", "p", score)
      end
      must(lb:correct_entry({ name = "b", period = "previous" }, "p", { score = 10 }))
      local scores = {}
      for day = 1, 5 do
        scores[day] = support.score(lb, { name = "b", at = MONDAY + (day - 1) * DAY }, "p")
      end
      assert.same(expected, scores)
    end)
  end

  it("pays every correction that succeeds while a payout begins #processes", function()
    for requests = 0, math.huge do
      local name = "b" .. requests
      must(lb:create_board(name, { shards = 2 }))
      write(lb, name, "p", 1)
      must(lb:close_board(name))
      local call = [[lb:settle(given.name, function(_, about)
        lb:set_entry('paid', given.name .. (about.scope or ''), { score = 0 })
      end)]]
      local payer = stepped(call, { config = world.config, name = name })
      local is_stalled = payer:run_to(requests)
      local is_corrected = lb:correct_entry({ name = name, scope = "late" }, "q", { score = 1 })
      must(payer:finish())
      assert.equal(is_corrected, must(lb:get_rank("paid", name .. "late")) > 0)
      if not is_stalled then break end
    end
  end)

  it("lists what has ended and is not paid", function()
    must(
      lb:create_board(
        "b",
        { period = { every = "day", keep = 2 }, snapshots = { every = "day", at = "12:00", pay = true } }
      )
    )
    for scope = 1, 3 do
      write(lb, { name = "b", scope = scope }, "p", 1)
    end
    assert.same({}, must(lb:list_unsettled("b")))
    at(DAY + HOUR)
    local period = { id = "2026-12-21", snapshot = false, scopes_left = 3, expires_at = MONDAY + 3 * DAY }
    local snapshot = { id = "2026-12-21", snapshot = true, scopes_left = 3 }
    assert.same({ period, snapshot }, must(lb:list_unsettled("b")))
    fails("handler_failed", "", lb:settle("b", function(_, about) return about.scope ~= "2" end, { snapshots = false }))
    assert.same({ { id = period.id, snapshot = false, scopes_left = 1 }, snapshot }, must(lb:list_unsettled("b")))
    must(lb:settle("b", function() end, { snapshots = false }))
    must(lb:settle("b", function() end, { snapshots = true }))
    assert.same({}, must(lb:list_unsettled("b")))
  end)

  describe("with a journal", function()
    local function create(more) must(lb:create_board("b", support.merged({ journal_s = DAY }, more or {}))) end

    it("tells what changed an entry, newest first", function()
      create({ operator = "add", idle_s = HOUR })
      local guild = { name = "b", scope = "g" }
      must(lb:set_entry("b", "p", { score = 1 }, { request_id = "match 1" }))
      write(lb, "b", "p", 0, "pp", 1)
      write(lb, "other", "p", 2)
      must(lb:merge_boards("other", "b"))
      must(lb:set_data("b", "p", "Ada"))
      must(lb:move_entry("b", "p", "g"))
      must(lb:correct_entry(guild, "p", { score = 9 }))
      at(2 * HOUR)
      must(lb:maintain("b"))
      must(lb:revert_player("b", "p", MONDAY + HOUR))
      must(lb:remove_entry(guild, "p"))
      local lines = must(lb:history("b", "p"))
      assert.same(
        { "removal", "revert", "idle", "correction", "move", "move", "set_data", "merge", "write" },
        column(lines, "cause")
      )
      assert.near(MONDAY, lines[9].at, 600)
      lines[9].at, lines[4].at = nil, nil
      assert.same({ period = "total", after = { score = 1 }, request_id = "match 1", cause = "write" }, lines[9])
      assert.same(
        { period = "total", scope = "g", before = { score = 3 }, after = { score = 9 }, cause = "correction" },
        lines[4]
      )
      assert.equal(2, #must(lb:history("b", "p", { limit = 2 })))
      fails("unsupported", "journal_s", lb:history("other", "p"))
      fails("unsupported", "journal_s", lb:create_board("c", { ladder = true, journal_s = 1 }))
    end)

    it("says how far back it reaches: by time, and from when it was added", function()
      write(lb, "b", "p", 1)
      at(HOUR)
      must(lb:alter_board("b", { journal_s = DAY }))
      fails("out_of_range", "2026-12-21T01:0", lb:revert_player("b", "p", MONDAY))
      for hour = 2, 4 do
        at(hour * HOUR)
        local rows = {}
        for n = 1, 400 do
          rows[n] = { player_id = "p", fields = { score = 1000 * hour + n } }
        end
        must(lb:set_entries("b", rows))
      end
      assert.equal(1000, #must(lb:history("b", "p", { limit = 10000 })))
      assert.same({ 1, 2400 }, { must(lb:revert_player("b", "p", MONDAY + 2.5 * HOUR)), support.score(lb, "b", "p") })
      at(DAY + 3.5 * HOUR)
      assert.same({ 600, 401 }, { must(lb:maintain("b")), #must(lb:history("b", "p", { limit = 1000 })) })
      assert.equal(1, support.round_trips(lb, function() must(lb:maintain("b")) end))
      must(lb:alter_board("b", { journal_s = 9 * DAY }))
      fails("out_of_range", "2026-12-21T03:3", lb:revert_player("b", "p", MONDAY + 2.5 * HOUR))
    end)

    it("leaves a period that is being paid, and a ranking that was cleared", function()
      create({ period = "hour" })
      local function cheat(score)
        write(lb, "b", "p", score)
        write(lb, { name = "b", scope = "g" }, "p", score)
      end
      cheat(9)
      at(1.5 * HOUR)
      must(lb:settle("b", function() end))
      cheat(1)
      at(1.8 * HOUR)
      cheat(9)
      must(lb:clear_board("b"))
      assert.equal(1, must(lb:revert_player("b", "p", MONDAY + 1.7 * HOUR)))
      assert.same({ 9, 9, 1 }, column(must(lb:find_player("p")), "score"))
      assert.equal(1, must(lb:revert_player("b", "p", MONDAY)))
      assert.same({ 9, 9 }, column(must(lb:find_player("p")), "score"))
    end)

    it("undoes writes that come while it reverts, or leaves them on top #processes", function()
      create({ operator = "add" })
      for requests = 0, math.huge do
        local id = "p" .. requests
        at(0)
        write(lb, "b", id, 1)
        at(HOUR)
        write(lb, "b", id, 1000)
        local given = { config = world.config, id = id, now = MONDAY + HOUR }
        local reverter = stepped("lb:revert_player('b', given.id, given.now - 1)", given)
        local is_stalled = reverter:run_to(requests)
        local seen = must(lb:set_entry("b", id, { score = 10 })).fields.score
        must(reverter:finish())
        assert.equal(seen == 11 and 11 or 1, support.score(lb, "b", id))
        if not is_stalled then break end
      end
    end)

    it("lets a board be narrowed past a cheated value that it remembers", function()
      create()
      write(lb, "b", "p", 1e9, "p", 1)
      at(HOUR)
      must(lb:alter_board("b", { journal_s = DAY, fields = { { name = "score", bits = 8 } } }))
      fails("out_of_range", "reaches back", lb:revert_player("b", "p", MONDAY - 1))
    end)

    for what, first in pairs({
      ["with no team"] = { board = "b", score = 7 },
      ["with a fraction"] = { board = { name = "b", scope = "wolves" }, score = 7.5 },
    }) do
      it("does not reach back to an entry " .. what .. " once the board has teams", function()
        create()
        write(lb, first.board, "p", first.score)
        at(HOUR)
        must(lb:move_entry(first.board, "p", "lions"))
        must(lb:correct_entry({ name = "b", scope = "lions" }, "p", { score = 8 }))
        must(lb:alter_board("b", { journal_s = DAY, teams = true }))
        fails("out_of_range", "reaches back", lb:revert_player("b", "p", MONDAY + HOUR - 1))
        assert.same({ "lions" }, column(must(lb:find_player("p")), "scope"))
      end)
    end

    it("leaves a player in their new team if the old one has no room for them", function()
      create({ teams = true, fields = { { name = "score", type = "int64" } } })
      local wolves = { name = "b", scope = "wolves" }
      write(lb, wolves, "p", 5)
      at(HOUR)
      must(lb:move_entry(wolves, "p", "lions"))
      write(lb, wolves, "q", "9223372036854775803")
      fails("out_of_range", "would sum to over", lb:revert_player("b", "p", MONDAY + HOUR - 1))
      assert.same({ "lions" }, column(must(lb:find_player("p")), "scope"))
      write(lb, wolves, "q", "9223372036854775802")
      assert.equal(2, must(lb:revert_player("b", "p", MONDAY + HOUR - 1)))
      assert.same({ "wolves" }, column(must(lb:find_player("p")), "scope"))
    end)

    it("loses an erased player", function()
      create()
      write(lb, "b", "forget-me", 1)
      must(lb:erase_player("forget-me"))
      for _, server in ipairs(world.servers) do
        assert.same({}, raw(server, "KEYS", "*journal*"))
      end
    end)
  end)
end)
