local process = require("spec.support.process")
local support = require("spec.support")

local must, fails, write, score, ids = support.must, support.fails, support.write, support.score, support.ids
-- Noon on Saturday 27 March 2027. Berlin's next day has 23 hours.
local NOON, HOUR, DAY = 1806148800, 3600, 86400

local function rated(rules, more)
  local field = support.merged({ name = "score", start = 1000, floor = 0, carry = 0.5 }, rules or {})
  return support.merged({ operator = "add", period = "day", fields = { field } }, more or {})
end

support.on_each_deployment("a rating", function(world)
  local lb
  before_each(function()
    lb = world.lb
    must(lb:set_time(NOON))
  end)
  local function next_day(days) must(lb:set_time(NOON + (days or 1) * DAY)) end
  local function starts_from(board, id) return must(lb:get_entry(board, id, { unranked = true })).fields.score end

  for layout, definition in pairs({
    packed = rated({ ceiling = 3000 }),
    ["packed bits"] = rated({ ceiling = 3000, bits = 12 }),
    wide = rated({ ceiling = 3000 }, { tiebreak = "earliest" }),
    ["sharded, ascending"] = rated({ ceiling = 3000, bits = 12, order = "asc" }, { shards = 3 }),
  }) do
    it("starts, stops and carries, " .. layout, function()
      must(lb:create_board("b", definition))
      write(lb, "b", "up", 201, "down", -201, "low", -5000, "high", 5000, "high", 1, "idle", 400)
      local function all(read) return { read("b", "up"), read("b", "down"), read("b", "low"), read("b", "high") } end
      local function stored(board, id) return score(lb, board, id) end
      assert.same({ 1201, 799, 0, 3000 }, all(stored))
      next_day()
      assert.same({ 1100, 899, 500, 2000 }, all(starts_from))
      assert.equal(1, support.round_trips(lb, function() write(lb, "b", "up", 0) end))
      write(lb, "b", "down", 1, "low", -600, "high", 10, "high", 10)
      assert.same({ 1100, 900, 0, 2020 }, all(stored))
      next_day(2)
      write(lb, "b", "idle", 1)
      assert.equal(1001, score(lb, "b", "idle"))
    end)
  end

  it("stops a later field of a packed board at its bounds", function()
    for _, order in ipairs({ "desc", "asc" }) do
      local lives = { name = "lives", order = order, start = 2, floor = 0, ceiling = 4 }
      must(lb:create_board(order, { operator = "add", fields = { "score", lives } }))
      for _, step in ipairs({ { 1, 3 }, { 5, 4 }, { 1, 4 }, { -1, 3 }, { -9, 0 }, { -1, 0 }, { 2, 2 } }) do
        assert.same({ score = 0, lives = step[2] }, must(lb:set_entry(order, "a", { lives = step[1] })).fields)
      end
    end
  end)

  it("carries into a write that is one period late, and refuses one whose carry has expired", function()
    must(lb:create_board("b", rated({}, { period = { every = "day", keep = 0 } })))
    write(lb, "b", "a", 400)
    next_day(2)
    write(lb, { name = "b", period = "previous" }, "a", 10)
    assert.equal(1105, starts_from("b", "a"))
    fails("period_closed", "carry", lb:set_entry({ name = "b", at = NOON }, "new", { score = 1 }))
  end)

  it("refuses the operator best, which would replace a carry that is better", function()
    must(lb:create_board("b", rated()))
    fails("unsupported", "carry", lb:set_entry("b", "a", { score = 1100 }, { operator = "best" }))
  end)

  it("carries a huge number alike in a read, a correction and a write", function()
    must(lb:create_board("b", rated({}, { fields = { { name = "score", rounds = true, carry = 0.75 }, "other" } })))
    write(lb, "b", "a", 1e308, "b", 1e308)
    next_day()
    write(lb, "b", "b", 0)
    assert.equal(score(lb, "b", "b"), starts_from("b", "a"))
    must(lb:correct_entry("b", "a", { other = 1 }))
    assert.equal(score(lb, "b", "b"), score(lb, "b", "a"))
  end)

  it("counts a span's start once in a correction, which a bound refuses if it may hide what came since", function()
    for name, field in pairs({ start = { name = "score", start = 1000 }, floor = { name = "score", floor = 0 } }) do
      must(lb:create_board(name, { operator = "add", period = { every = "day", span = 3 }, fields = { field } }))
      write(lb, name, "a", 500, "b", 500)
    end
    next_day()
    write(lb, "start", "a", 10)
    must(lb:correct_entry({ name = "start", period = "previous" }, "a", { score = 1100 }))
    assert.equal(1110, score(lb, "start", "a"))

    local yesterday = { name = "floor", period = "previous" }
    write(lb, "floor", "a", -50)
    fails("unsupported", "floor", lb:correct_entry(yesterday, "a", { score = 100 }))
    must(lb:correct_entry(yesterday, "b", { score = 100 }))
    assert.same({ 500, 450, 100 }, { score(lb, yesterday, "a"), score(lb, "floor", "a"), score(lb, "floor", "b") })
  end)

  it("carries exactly the share that was written", function()
    for name, case in pairs({
      a = { 0.29, 100, 29 },
      b = { 2 / 3, 300, 200 },
      c = { 0.5, 0.5, 0.25 },
      d = { 0.1, -1, -1 },
    }) do
      for _, shards in ipairs({ 1, 2 }) do
        next_day(0)
        must(lb:create_board(name .. shards, rated({ carry = case[1] }, { shards = shards })))
        write(lb, name .. shards, "p", case[2])
        next_day()
        assert.equal(1000 + case[3], starts_from(name .. shards, "p"))
        write(lb, name .. shards, "p", 0)
        assert.equal(1000 + case[3], score(lb, name .. shards, "p"))
      end
    end
  end)

  it("takes a loss that fits only on top of the carry", function()
    must(
      lb:create_board("b", { operator = "add", period = "day", fields = { { name = "score", bits = 8, carry = 1 } } })
    )
    write(lb, "b", "p", 50)
    next_day()
    write(lb, "b", "p", -20)
    assert.equal(30, score(lb, "b", "p"))
    fails("out_of_range", "does not fit", lb:set_entry("b", "new", { score = -20 }))
  end)

  it("stops an int64 at the ends of its range", function()
    local field = { name = "score", type = "int64", floor = "-9223372036854775807", ceiling = "9223372036854775807" }
    must(lb:create_board("b", { operator = "add", fields = { field } }))
    write(lb, "b", "p", field.ceiling, "p", 5, "q", field.floor, "q", -5)
    assert.same({ field.ceiling, field.floor }, { tostring(score(lb, "b", "p")), tostring(score(lb, "b", "q")) })
  end)

  it("is carried once by eight processes, also with keep = 0 #processes", function()
    must(lb:create_board("b", rated({}, { period = { every = "day", keep = 0 } })))
    write(lb, "b", "p", 600)
    local code = [[
      print("ready")
      repeat until must(lb:count("go")) == 1
      for _ = 1, 5 do must(lb:set_entry("b", "p", { score = 1 })) end]]
    local writers = process.start_many(8, code, { config = world.config, now = NOON + DAY })
    for _, writer in ipairs(writers) do
      assert.equal("ready", writer:line())
    end
    next_day()
    must(lb:maintain("b"))
    write(lb, "go", "now", 1)
    process.finish_all(writers)
    assert.equal(1340, score(lb, "b", "p"))
  end)

  it("counts the start once in a merge, and is not carried past an erasure", function()
    for _, name in ipairs({ "a", "b", "s1:b", "s2:b" }) do
      must(lb:create_board(name, rated()))
      write(lb, name, "both", 100, name, 30)
    end
    must(lb:merge_boards("a", "b"))
    assert.same({ 1200, 1030 }, { score(lb, "b", "both"), score(lb, "b", "a") })
    must(lb:merge_realms({ "s2" }, "s1", { same_players = true }))
    must(lb:erase_player("s1:b"))
    next_day()
    assert.same(
      { 1100, 1015, 1000 },
      { starts_from("s1:b", "both"), starts_from("s1:b", "s2:b"), starts_from("s1:b", "s1:b") }
    )
    must(lb:create_board("s3:b", rated({ start = 1200 })))
    fails("board_conflict", "has another start", lb:merge_realms({ "s3" }, "s1"))
  end)

  it("is neither carried twice nor lost by a move, a merge or a correction", function()
    local own = { name = "teams", scope = "A" }
    must(lb:create_board("teams", rated({}, { teams = true })))
    local two = rated()
    two.fields[2] = "wins"
    must(lb:create_board("b", two))
    write(lb, own, "p", 400)
    write(lb, "b", "p", 400)
    next_day()
    fails("unsupported", "would give again", lb:move_entry("b", "p", "B"))
    fails("unsupported", "write an amount of 0 first", lb:move_entry(own, "p", "B"))
    write(lb, own, "p", 0)
    must(lb:move_entry(own, "p", "B"))
    write(lb, own, "p", 1)
    assert.equal(1201, score(lb, { name = "teams", scope = "B" }, "p"))
    must(lb:correct_entry("b", "p", { wins = 3 }))
    assert.equal(1200, score(lb, "b", "p"))

    write(lb, "plain", "q", 1400)
    must(lb:create_board("s1:b", rated()))
    fails("invalid_args", "another start", lb:merge_boards("plain", "s1:b"))
    must(lb:create_board("s2:b", rated({}, { period = { every = "day", time_zone = "Asia/Shanghai" } })))
    fails("board_conflict", "would lose its carry", lb:merge_realms({ "s2" }, "s1"))
  end)

  it("refuses a total beyond a bound, and a file that does not say what it holds", function()
    must(lb:create_board("b", rated()))
    fails("out_of_range", "floor is 0", lb:set_entry("b", "p", { score = -1 }, { operator = "set" }))
    local path = process.write_file("player_id,score\np,1200\n")
    finally(function() os.remove(path) end)
    fails("invalid_args", "totals", lb:import_csv("b", path))
    must(lb:import_csv("b", path, { operator = "set" }))
    assert.equal(1200, score(lb, "b", "p"))
  end)

  it("gives a new field's start to the entries that exist, and leaves one that is beyond a new bound", function()
    must(lb:create_board("b", { operator = "add" }))
    write(lb, "b", "p", -50)
    must(
      lb:alter_board("b", { operator = "add", fields = { { name = "score", floor = 0 }, { name = "elo", start = 7 } } })
    )
    write(lb, "b", "p", -1, "p", 10)
    assert.same({ score = -40, elo = 7 }, must(lb:get_entry("b", "p")).fields)
  end)

  it("refuses a key that is impossible, with the reason", function()
    for reason, definition in pairs({
      ["floor must not be above start"] = rated({ floor = 1001 }),
      ["ceiling must not be below start"] = rated({ ceiling = 999 }),
      ["from 0 to 1"] = rated({ carry = 1.5 }),
      ["at most 6 decimals"] = rated({ carry = 0.5 ^ 0.5 }),
      ["is for a field that adds"] = rated({}, { operator = "best" }),
      ['must be "day" or "hour"'] = { max_attempts = { n = 1, every = "week" } },
      ["n is missing"] = { max_attempts = { every = "day" } },
      ["longer than the period"] = { period = "hour", max_attempts = { n = 1, every = "day" } },
    }) do
      fails("invalid_args", reason, lb:create_board("b", definition))
    end
    for reason, definition in pairs({
      ["carry needs a period"] = rated({}, { period = "total" }),
      ["span cannot have carry"] = rated({}, { period = { every = "day", span = 2 } }),
      ["league cannot have carry"] = rated(
        {},
        { league = { tiers = { "a", "b" }, size = 5, promote = 1, demote = 1 } }
      ),
      ["53 bits"] = rated({ type = "int64" }),
    }) do
      fails("unsupported", reason, lb:create_board("b", definition))
    end
    fails("out_of_range", "start", lb:create_board("b", rated({ bits = 4 })))
  end)

  it("has attempts that come back at the period's time of day, and do not pile up", function()
    local period = { every = "month", time_zone = "Europe/Berlin", reset_at = "05:00" }
    local definition = { operator = "add", period = period, max_attempts = { n = 2, every = "day" } }
    must(lb:create_board("b", definition))
    local function play(board) return must(lb:set_entry(board or "b", "p", { score = 1 })) end
    local function left() return must(lb:get_entry("b", "p", { unranked = true })).attempts_left end
    assert.same({ 2, 1, 0, "no_attempts" }, { left(), play().attempts_left, play().attempts_left, play().status })
    must(lb:set_time(NOON + 15 * HOUR - 60))
    assert.equal(0, left())
    must(lb:set_time(NOON + 15 * HOUR))
    assert.same({ 1, 0 }, { play().attempts_left, play({ name = "b", at = NOON }).attempts_left })
    next_day(3)
    assert.same({ 2, 1 }, { left(), play().attempts_left })

    definition.max_attempts = 9
    must(lb:alter_board("b", definition, { drop = { "max_attempts" } }))
    assert.equal(8, play().attempts_left)
  end)

  it("tells when an entry was reached, and takes that time in a correction", function()
    must(lb:create_board("b", { tiebreak = "earliest" }))
    write(lb, "b", "first", 5)
    next_day()
    write(lb, "b", "second", 5, "first", 5)
    local times = support.column(must(lb:top_n("b", 2)), "reached_at")
    assert.same({ NOON, NOON + DAY }, { times[1] - times[1] % 600, times[2] - times[2] % 600 })
    assert.is_false(must(lb:correct_entry("b", "first", { score = 5 }, { reached_at = times[1] })))
    assert.is_true(must(lb:correct_entry("b", "second", {}, { reached_at = NOON - 1 })))
    assert.same({ "second", "first" }, ids(lb:top_n("b", 2)))
    assert.equal(NOON - 1, must(lb:get_entry("b", "second")).reached_at)
    fails("invalid_args", "Unix seconds", lb:correct_entry("b", "first", { score = 5 }, { reached_at = NOON * 1000 }))

    write(lb, "s1:plain", "p", 1)
    assert.is_nil(must(lb:get_entry("s1:plain", "p")).reached_at)
    fails("unsupported", "tiebreak", lb:correct_entry("s1:plain", "p", { score = 5 }, { reached_at = NOON }))
    must(lb:merge_boards({ name = "plain", realms = { "s1" } }, "b"))
    assert.is_nil(must(lb:get_entry("b", "p")).reached_at)
  end)

  it("shows an unranked player of a ladder, of a league and of a board that is still to come", function()
    must(lb:create_board("ladder", { ladder = true }))
    must(
      lb:create_board(
        "league",
        { period = "week", max_attempts = 3, league = { tiers = { "a", "b" }, size = 5, promote = 1, demote = 1 } }
      )
    )
    write(lb, "league", "seated", 4)
    local function own(board, id) return must(lb:get_entry(board, id, { unranked = true })) end
    assert.same({ player_id = "p", rank = 0, fields = {} }, own("ladder", "p"))
    assert.same({ player_id = "p", rank = 0, fields = { score = 0 } }, own("absent", "p"))
    assert.same(
      { player_id = "p", rank = 0, fields = { score = 0 }, attempts_left = 3 },
      own({ name = "league", player = "p" }, "p")
    )
    local seated = own({ name = "league", player = "seated" }, "seated")
    assert.same({ 1, 2 }, { seated.rank, seated.attempts_left })
    fails("unsupported", "several sources", lb:get_entry({ name = "b", realms = { "s1" } }, "p", { unranked = true }))
  end)

  it("pages and samples between two values across realms", function()
    write(lb, "s1:b", "a", 1, "b", 3, "c", 5)
    write(lb, "s2:b", "d", 2, "e", 4, "f", 4, "g", 6)
    local group = { name = "b", realms = { "s1", "s2" } }
    local first = must(lb:page(group, { min = 2, max = 4, limit = 3 }))
    local second = must(lb:page(group, { min = 2, max = 4, limit = 3, cursor = first.next }))
    assert.same(
      { { 3, 4, 5 }, { 6 } },
      { support.column(first.entries, "rank"), support.column(second.entries, "rank") }
    )
    assert.same({}, { first.previous, second.next })
    assert.same({ "f", "e", "b", "d" }, ids(lb:sample(group, { min = 2, max = 4, n = 9 })))
  end)
end)
