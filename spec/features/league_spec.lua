local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local faults = require("spec.support.faults")
local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write
local MONDAY, DAY, WEEK = 1797811200, 86400, 7 * 86400
local TIERS = { "bronze", "silver", "gold" }

local function definition(rules, more)
  local league = support.merged({ tiers = TIERS, size = 5, promote = 2, demote = 2 }, rules or {})
  return support.merged({ operator = "add", period = "week", league = league }, more or {})
end

describe("a league", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(MONDAY))
  end)
  local function create(...) must(lb:create_board("b", definition(...))) end
  local function league(id) return must(lb:get_league("b", id)) end
  local function zones(id) return table.concat(support.column(league(id).entries, "zone"), " ") end
  local function in_week(week, seconds) must(lb:set_time(MONDAY + week * WEEK + (seconds or 0))) end
  -- A seat in the new week needs the result of the last.
  local function fix_group_of(id) write(lb, "b", id, 1) end

  -- Players p1 to pN, best first unless the scores say otherwise.
  local function fill(tier, count, scores)
    for n = 1, count do
      must(lb:set_tier("b", "p" .. n, tier))
      write(lb, "b", "p" .. n, scores and scores[n] or 100 - n)
    end
  end

  local function paid()
    local lines = {}
    must(lb:settle("b", function(entries, group)
      for _, entry in ipairs(entries) do
        lines[#lines + 1] = ("%s %s %d %s"):format(group.tier, entry.player_id, entry.rank, entry.next_tier)
      end
    end))
    return lines
  end

  it("seats, promotes and reads in one round trip each, in the first second of a period", function()
    create()
    fill("bronze", 5)
    in_week(1)
    local function one_trip(call) assert.equal(1, support.round_trips(lb, call)) end
    local last = { period = "2026-W52", tier = "bronze", rank = 1, zone = "promote" }
    one_trip(function() assert.same({ tier = "silver", entries = {}, last = last }, league("p1")) end)
    one_trip(function() assert.equal("silver:1", must(lb:set_entry("b", "p1", { score = 1 })).scope) end)
    one_trip(function() assert.equal("promote", league("p1").entries[1].zone) end)
    one_trip(function() assert.equal(0, must(lb:maintain("b"))) end)
  end)

  for count, expected in pairs({
    [1] = "promote",
    [2] = "promote stay",
    [4] = "promote promote stay demote",
    [5] = "promote promote stay demote demote",
  }) do
    it("scales the places to a group of " .. count, function()
      create()
      fill("silver", count)
      assert.equal(expected, zones("p1"))
    end)
  end

  it("never has a player in both zones", function()
    for size = 2, 6 do
      for promote = 0, size do
        must(lb:delete_board("b"))
        create({ size = size, promote = promote, demote = size - promote })
        for count = 1, size do
          must(lb:set_tier("b", count, "silver"))
          write(lb, "b", count, count)
          local _, up = zones(1):gsub("promote", "")
          local _, down = zones(1):gsub("demote", "")
          assert.same({ math.ceil(promote * count / size), math.floor((size - promote) * count / size) }, { up, down })
        end
      end
    end
  end)

  it("gives those who share a rank the better fate", function()
    create({}, { ranking = "competition" })
    fill("silver", 5, { 9, 5, 5, 5, 1 })
    assert.equal("promote promote promote promote demote", zones("p1"))
    write(lb, "b", "p2", 1)
    assert.equal("promote promote stay stay demote", zones("p1"))
  end)

  it("moves nobody past either end", function()
    create()
    fill("gold", 5)
    write(lb, "b", "a", 3, "b", 2, "c", 1)
    assert.same({ "stay stay stay demote demote", "promote promote stay" }, { zones("p1"), zones("a") })
  end)

  it("drops a tier for each week that was skipped, and remembers tiers past keep", function()
    create({ idle_drop = 1 }, { period = { every = "week", keep = 0 } })
    fill("silver", 5)
    assert.equal(-1, raw(server, "TTL", raw(server, "KEYS", "*:ranks:*")[1]))
    in_week(2, DAY)
    assert.equal("silver", must(lb:set_entry("b", "p1", { score = 1 })).tier)
    must(lb:maintain("b"))
    assert.same({}, raw(server, "KEYS", "*2026-W52*"))
    assert.same({ period = "2026-W52", tier = "silver", rank = 2, zone = "promote" }, league("p2").last)
    assert.same({ "silver", "bronze" }, { league("p2").tier, league("p3").tier })
  end)

  it("promotes nobody who is behind a player with 0", function()
    create()
    fill("bronze", 5, { 0, -5, -9, -20, -30 })
    assert.equal("stay stay stay stay stay", zones("p1"))
  end)

  it("takes late writes until something depends on the group", function()
    create()
    fill("silver", 5)
    write(lb, "b", "other", 1)
    in_week(1, 5)
    local last_week = { name = "b", period = "previous" }
    assert.equal(0, must(lb:maintain("b")))
    write(lb, last_week, "p5", 100)
    assert.equal("gold", must(lb:set_entry("b", "p5", { score = 1 })).tier)
    fails("period_closed", "closed", lb:set_entry(last_week, "p4", { score = 100 }))
    write(lb, last_week, "other", 1)
    in_week(1, 60)
    assert.equal(0, must(lb:maintain("b")))
    write(lb, last_week, "other", 1)
    write(lb, "b", "other", 1)
    fails("period_closed", "closed", lb:set_entry(last_week, "other", { score = 1 }))
    paid()
    fails("period_closed", "closed", lb:set_entry(last_week, "newcomer", { score = 1 }))
  end)

  it("keeps ranks and tiers through a ban that comes after the result", function()
    create()
    fill("silver", 5)
    in_week(1, DAY)
    fix_group_of("p2")
    must(lb:ban_player("b", "p1"))
    assert.equal(2, must(lb:get_rank({ name = "b", period = "previous" }, "p2")))
    assert.same({ "silver p2 2 gold", "silver p3 3 silver", "silver p4 4 bronze", "silver p5 5 bronze" }, paid())
  end)

  it("ranks given fields among the ranks that were fixed, though players have been banned", function()
    create()
    fill("silver", 4)
    in_week(1, DAY)
    fix_group_of("p2")
    must(lb:ban_player("b", "p1"))
    local group, ranks = { name = "b", period = "previous", player = "p2" }, {}
    for at, score in ipairs({ 98, 97.5, 96, 0 }) do
      ranks[at] = must(lb:rank_for_fields(group, { score = score }))
    end
    assert.same({ 2, 3, 4, 5 }, ranks)
  end)

  it("stays open when closes_at is put off", function()
    create({}, { closes_at = MONDAY + DAY })
    fill("bronze", 2)
    must(lb:alter_board("b", definition({}, { closes_at = MONDAY + 9 * WEEK })))
    in_week(0, 2 * DAY)
    assert.same({}, paid())
    write(lb, "b", "p1", 1, "newcomer", 1)
    in_week(1, DAY)
    assert.equal(3, #paid())
  end)

  it("is paid sooner when closes_at is brought forward", function()
    create()
    fill("bronze", 2)
    must(lb:alter_board("b", definition({}, { closes_at = MONDAY + DAY })))
    in_week(0, 2 * DAY)
    assert.same({ "bronze p1 1 silver", "bronze p2 2 bronze" }, paid())
  end)

  it("takes over no journal and no versions from the empty board that it replaces, if told to drop them", function()
    local rules = { journal_s = DAY, versions = true }
    must(lb:create_board("b", support.merged({ period = "week" }, rules)))
    must(lb:set_entry("b", "p", { score = 1 }, { version = 1 }))
    in_week(0, 100)
    must(lb:remove_entry("b", "p"))
    must(lb:remove_entry({ name = "b", scope = "eu" }, "q", { version = 1 }))
    fails("board_conflict", "league", lb:create_board("b", definition({}, rules)))
    must(lb:create_board("b", definition({}, rules), { drop = { "league" } }))
    assert.same({}, raw(server, "KEYS", "*:versions:*"))
    fails("out_of_range", "reaches back", lb:revert_player("b", "p", MONDAY + 50))
  end)

  it("gives a repeated write the rank that was fixed, though a player above has been banned", function()
    create()
    write(lb, "b", "cheat", 9)
    local options = { request_id = "match", with_rank = true }
    must(lb:set_entry("b", "p", { score = 1 }, options))
    in_week(1, 3600)
    fix_group_of("p")
    must(lb:ban_player("b", "cheat"))
    local again = must(lb:set_entry({ name = "b", period = "previous" }, "p", { score = 1 }, options))
    assert.same({ "duplicate", 2, 2 }, { again.status, again.rank, again.previous_rank })
  end)

  it("pays a group again with the same results after the handler fails", function()
    create()
    fill("silver", 2)
    in_week(1, DAY)
    fails("handler_failed", "silver:1", lb:settle("b", function() error("no") end))
    assert.same({ "silver p1 1 gold", "silver p2 2 silver" }, paid())
  end)

  it("keeps a seat through a removal and a ban, and brackets apart", function()
    create({ size = 2, promote = 1, demote = 1 })
    write(lb, "b", "a", 1, "b", 1)
    must(lb:remove_entry("b", "a"))
    must(lb:ban_player("b", "b"))
    local function scope(id, bracket) return must(lb:set_entry("b", id, { score = 1 }, { bracket = bracket })).scope end
    assert.same(
      { "bronze:2", "bronze:3", "bronze:1", "bronze:2" },
      { scope("c"), scope("d", "eu"), scope("a", "eu"), scope("e") }
    )
  end)

  it("lets the newest group overflow only in the last quarter", function()
    create({ size = 2, promote = 0, demote = 0, overflow = 1 })
    write(lb, "b", "a", 1, "b", 1, "c", 1, "d", 1)
    in_week(0, WEEK * 3 / 4)
    write(lb, "b", "e", 1, "f", 1)
    assert.same({ 2, 3, 1 }, { #league("a").entries, #league("c").entries, #league("f").entries })
  end)

  it("seats nobody in a period that Redis's clock has not reached", function()
    must(lb:set_time(nil))
    create()
    local err =
      fails("not_open", "Redis's clock", lb:set_entry({ name = "b", at = os.time() + WEEK }, "a", { score = 1 }))
    assert.is_false(err.retryable)
  end)

  it("seats a long list in order, across a reset", function()
    create({ size = 100, promote = 50, demote = 0 })
    support.fill(lb, "b", 3000)
    in_week(1)
    local rows = {}
    for n = 1, 3000 do
      rows[n] = { player_id = "p" .. n * 101 % 3000 + 1, fields = { score = 1 } }
    end
    must(lb:set_entries("b", rows))
    local scopes = must(lb:list_scopes("b"))
    assert.equal(30, #scopes)
    for _, scope in ipairs(scopes) do
      assert.equal(100, must(lb:count({ name = "b", scope = scope })))
    end
  end)

  it("bans and erases without a walk through the groups", function()
    create({ size = 2, promote = 0, demote = 0 })
    local function trips()
      return support.round_trips(lb, function() must(lb:ban_player("b", "p1")) end)
    end
    support.fill(lb, "b", 2)
    trips()
    local few = trips()
    support.fill(lb, "b", 2000)
    assert.equal(few, trips())
    must(lb:set_tier("b", "p1", "gold"))
    assert.equal(1, must(lb:erase_player("p1")))
    assert.same({ tier = "bronze", entries = {} }, league("p1"))
  end)

  it("is whole after a rebuild and a backup, with results that are fixed and that are not", function()
    create({}, { shards = 3 })
    support.fill(lb, "b", 40)
    in_week(1)
    support.fill(lb, "b", 9)
    must(lb:set_tier("b", "p30", "gold"))
    local function all()
      local views = {}
      for n = 1, 40 do
        views[n] = league("p" .. n)
      end
      return views
    end
    local before, path = all(), os.tmpname()
    finally(function() os.remove(path) end)
    must(lb:alter_board("b", definition({}, { shards = 3, snapshots = true })))
    assert.same(before, all())
    must(lb:export_board("b", path))
    must(lb:delete_board("b"))
    assert.same({}, faults.remains({ server }))
    must(lb:import_board(path))
    assert.same(before, all())

    process.write_file(process.read_file(path):gsub('"value":"3"', '"value":"4"'), path)
    fails("io_failed", { "p30", "cannot hold" }, lb:import_board(path, { name = "copy" }))
  end)

  it("leaves no entry without a seat if a write comes during an erasure #processes", function()
    create({ size = 2, promote = 0, demote = 0 })
    for requests = 0, math.huge do
      write(lb, "b", "p", 1)
      local eraser = stepped("lb:erase_player('p')", { config = server.config, now = MONDAY })
      local is_stalled = eraser:run_to(requests)
      write(lb, "b", "p", 1)
      must(eraser:finish())
      must(lb:erase_player("p"))
      assert.same({}, must(lb:list_scopes("b")))
      if not is_stalled then break end
    end
  end)

  it("can be paid after a backup that was made while players came and went #processes", function()
    create({ size = 2, promote = 0, demote = 0 })
    support.fill(lb, "b", 3000)
    local path, newcomers = os.tmpname(), 0
    finally(function() os.remove(path) end)
    local exporter = stepped("lb:export_board('b', given.path)", { config = server.config, path = path, now = MONDAY })
    while exporter:run_to(exporter.sent + 1) do
      newcomers = newcomers + 1
      must(lb:set_entry("b", "new" .. newcomers, { score = 1 }, { bracket = newcomers % 20 }))
      if newcomers == 30 then must(lb:erase_player("p1")) end
    end
    must(exporter:finish())
    must(lb:delete_board("b"))
    must(lb:import_board(path))
    for n = 1, 60 do
      must(lb:set_entry("b", "later" .. n, { score = 1 }, { bracket = n % 20 }))
    end
    write(lb, "b", "p1", 1)
    in_week(1, DAY)
    local seen = {}
    for _, line in ipairs(paid()) do
      local id, rank = line:match(" (%S+) (%d+)")
      assert.same({ nil, true }, { seen[id], tonumber(rank) <= 2 })
      seen[id] = true
    end
    assert.is_true(seen.later60)
  end)

  it("leaves out of a payout a player who is banned during an earlier group's page", function()
    create({ size = 2, promote = 0, demote = 0 })
    support.fill(lb, "b", 18)
    in_week(1, DAY)
    local count = 0
    must(lb:settle("b", function(entries, group)
      count = count + #entries
      must(lb:ban_player("b", "p" .. 2 * group.scope:match("%d+") + 1))
    end))
    assert.equal(10, count)
  end)

  it("keeps the order and the bands of a fixed group", function()
    local bands = { { name = "half", percent = 50 } }
    create({}, { bands = bands })
    fill("silver", 3)
    in_week(1, DAY)
    fix_group_of("p1")
    fails("unsupported", "reorder", lb:alter_board("b", definition({}, { bands = bands, sort = "asc" })))
    must(lb:ban_player("b", "p3"))
    assert.equal("half", must(lb:get_band({ name = "b", period = "previous" }, "p2")).band)
  end)

  it("keeps a cursor in its period, and a request id across the ways to name a group", function()
    create()
    fill("silver", 3)
    must(lb:set_entry("b", "p3", { score = 0 }, { request_id = 1 }))
    local again = must(lb:set_entry({ name = "b", scope = "silver:1" }, "p3", { score = 9 }, { request_id = 1 }))
    assert.equal("duplicate", again.status)
    local cursor = must(lb:page({ name = "b", player = "p1" }, { limit = 2 })).next
    in_week(1)
    assert.equal("p3", must(lb:page({ name = "b", player = "p1" }, { cursor = cursor })).entries[1].player_id)
  end)

  it("removes the seats of a settled period when it expires", function()
    create({}, { period = { every = "week", keep = 1 } })
    fill("silver", 1)
    in_week(1, DAY)
    paid()
    in_week(2)
    must(lb:maintain("b"))
    assert.same({}, raw(server, "KEYS", "*2026-W52*"))
  end)

  it("says how to pick a group", function()
    create()
    write(lb, "b", "a", 1)
    fails("invalid_args", "player = id", lb:top_n("b", 5))
    fails("invalid_args", "player = id", lb:clear_board("b"))
    fails("invalid_args", "no seat in group", lb:set_entry({ name = "b", scope = "gold:1" }, "a", { score = 1 }))
    fails("invalid_args", "not a league", lb:top_n({ name = "plain", player = "a" }, 5))
    fails("invalid_args", { "iron", "bronze, silver, gold" }, lb:set_tier("b", "a", "iron"))
    fails("unsupported", "not a league", lb:get_league("plain", "a"))
    fails("unsupported", "bracket", lb:set_entry("plain", "a", { score = 1 }, { bracket = "eu" }))
    fails("unsupported", "set_tier", lb:move_entry("b", "a", "gold:1"))
    assert.same({}, must(lb:top_n({ name = "b", player = "stranger" }, 5)))
    must(lb:clear_board({ name = "b", player = "a" }))
    assert.same({ "bronze:1", {} }, { league("a").scope, league("a").entries })
  end)

  for reason, case in pairs({
    ["at most the size"] = { "invalid_args", { promote = 4 } },
    ["tiers[2]"] = { "invalid_args", { tiers = { "a", { name = "b", demote = 4 } } } },
    ["repeats"] = { "invalid_args", { tiers = { "a", "a" } } },
    ["lowest first"] = { "invalid_args", { tiers = {} } },
    ["2 to 1000"] = { "invalid_args", { size = 1 } },
    ["needs a period"] = { "unsupported", {}, { period = "total" } },
    ["max_entries"] = { "unsupported", {}, { max_entries = 5, operator = "set" } },
    ["at most one of"] = { "unsupported", {}, { teams = true } },
  }) do
    it(
      "is refused with the reason: " .. reason,
      function() fails(case[1], reason, lb:create_board("b", definition(case[2], case[3]))) end
    )
  end

  it("keeps its tiers and shards, and may change its places", function()
    create()
    fill("silver", 5)
    fails("unsupported", "tiers", lb:alter_board("b", definition({ tiers = { "a", "b", "c" } })))
    fails("unsupported", "shards", lb:alter_board("b", definition({}, { shards = 2 })))
    fails("unsupported", "is a league", lb:alter_board("b", { operator = "add", period = "week" }))
    must(lb:alter_board("b", definition({ promote = 1, demote = 0 })))
    assert.equal("promote stay stay stay stay", zones("p1"))
  end)
end)

support.on_each_deployment("eight processes that seat the same players across a reset #processes", function(world)
  it("give each one seat, in the tier that was paid, while payers die", function()
    local lb, path = world.lb, os.tmpname()
    finally(function() os.remove(path) end)
    must(lb:set_time(MONDAY))
    must(lb:create_board("b", definition({ size = 7 }, { shards = #world.servers })))
    support.fill(lb, "b", 400)
    local given = { config = world.config, path = path, reset = MONDAY + WEEK }
    local players = process.start_many(
      8,
      [[
      math.randomseed(given.worker)
      must(lb:set_time(given.reset))
      for n = 1, 400 do
        local id = "p" .. (n * (2 * given.worker + 1) * 7 + given.worker) % 401
        local ok, late = lb:set_entry({ name = "b", period = "previous" }, "p" .. math.random(400), { score = 50 })
        assert(ok or late.code == "period_closed", tostring(late))
        print(id, must(lb:set_entry("b", id, { score = 1 })).scope)
      end]],
      given
    )
    local PAY = [[
      must(lb:set_time(given.reset + 3600))
      local pages = 0
      must(lb:settle("b", function(entries)
        local file = io.open(given.path, "a")
        for _, entry in ipairs(entries) do file:write(entry.player_id, " ", entry.next_tier, "\n") file:flush() end
        file:close()
        pages = pages + 1
        if pages == given.dies_at then die() end
      end, { lease_ms = 1 }))]]
    local seats, sizes = {}, {}
    local function note_seat(line)
      local id, scope = line:match("(%S+)%s+(%S+)")
      assert.equal(seats[id] or scope, scope)
      sizes[scope], seats[id] = (sizes[scope] or 0) + (seats[id] and 0 or 1), scope
      assert.is_true(sizes[scope] <= 7)
    end
    note_seat(players[1]:line())
    for _, payer in ipairs(process.start_many(3, PAY, support.merged(given, { dies_at = 5 }))) do
      assert.equal(137, select(2, payer:wait()))
    end
    for _, output in ipairs(process.finish_all(players)) do
      output:gsub("[^\n]+", note_seat)
    end
    process.run(PAY, given)

    local paid = {}
    for id, tier in process.read_file(path):gmatch("(%S+) (%S+)") do
      assert.equal(tier, seats[id]:match("^[^:]*"))
      paid[id] = true
    end
    for n = 1, 400 do
      assert.is_true(paid["p" .. n])
    end
  end)
end)
