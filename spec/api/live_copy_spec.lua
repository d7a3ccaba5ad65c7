-- Backups, CSV files and merges of a board that is being written.
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must, ids, write = support.must, support.ids, support.write
local PLAYERS, NOON, DAY = 3000, 1798200000, 86400

describe("a copy of a live board", function()
  local lb, server, path
  support.with_redis(function(...)
    lb, server = ...
    path = os.tmpname()
  end)
  after_each(function() os.remove(path) end)

  -- Runs the call in another process, and before each of its requests calls `meanwhile`.
  local function run(call, meanwhile)
    local job = stepped(call, { config = server.config, path = path })
    while job:run_to(job.sent + 1) do
      meanwhile(job.sent)
    end
    return must(job:finish())
  end

  -- Throws some players from one end of the ranking to the other.
  local function scatter(step)
    local random, rows = support.random(step), {}
    for at = 1, 40 do
      rows[at] = { player_id = "p" .. random(1, PLAYERS), fields = { score = random(1, 2 * PLAYERS) } }
    end
    must(lb:set_entries("b", rows))
  end

  for layout, definition in pairs(support.merged(support.layouts, { qualifying = { qualifying = PLAYERS } })) do
    describe("that is " .. layout .. " #processes", function()
      before_each(function()
        must(lb:create_board("b", definition))
        support.fill(lb, "b", PLAYERS, function(n) return 2 * n end)
      end)

      it("has every player once in a backup", function()
        assert.equal(PLAYERS, run("lb:export_board('b', given.path)", scatter))
        must(lb:import_board(path, { name = "copy" }))
        assert.equal(PLAYERS, must(lb:merge_boards("copy", "all")))
      end)

      it("has every player once in a merge", function()
        local call =
          "lb:merge_boards('b', 'sum', { operator = 'add', map_fields = function() return { score = 1 } end })"
        assert.equal(PLAYERS, run(call, scatter))
        assert.equal(PLAYERS, must(lb:count("sum", { min = 1, max = 1 })))
      end)
    end)
  end

  for layout, definition in pairs(support.layouts) do
    it("that is " .. layout .. " has every player once in a CSV file, ranked by what it shows #processes", function()
      must(lb:create_board("b", support.merged(definition, { ranking = "competition" })))
      support.fill(lb, "b", PLAYERS, function(n) return 2 * n end)
      assert.equal(PLAYERS, run("lb:export_csv('b', given.path)", scatter))
      local seen, place, last_rank, last_score = {}, 0, 0, math.huge
      for rank, id, score in process.read_file(path):gmatch('\n(%d+),"(%w+)",(%d+)') do
        place, rank, score = place + 1, tonumber(rank), tonumber(score)
        assert.is_true(not seen[id] and score <= last_score and rank == (score == last_score and last_rank or place))
        seen[id], last_rank, last_score = true, rank, score
      end
      assert.equal(PLAYERS, place)
    end)
  end

  -- Exports, and calls `meanwhile` after each page. Returns how often the export began, and its result.
  local function export(meanwhile)
    local passes, last = 0, math.huge
    local function on_progress(done)
      passes, last = passes + (done <= last and 1 or 0), done
      meanwhile()
    end
    local count = must(lb:export_board("b", path, { on_progress = on_progress }))
    return passes, count
  end

  it("is made in one pass while players are banned and pardoned, and has them all", function()
    support.fill(lb, "b", PLAYERS)
    for n = 1, 20 do
      must(lb:ban_player("b", "p" .. n))
    end
    local n = 0
    local passes, count = export(function()
      n = n + 1
      must(lb:unban_player("b", "p" .. n))
      must(lb:ban_player("b", "p" .. 100 + n))
      must(lb:unban_player("b", "p" .. 100 + n))
    end)
    assert.same({ 1, PLAYERS }, { passes, count })
  end)

  it("is made in one pass while a league's players are erased, and has none of them without a seat", function()
    must(lb:create_board("b", { period = "week", league = { tiers = { "bronze" }, size = 30 } }))
    support.fill(lb, "b", PLAYERS)
    local erased = 0
    local passes, count = export(function()
      erased = erased + 1
      must(lb:erase_player("p" .. erased))
    end)
    assert.same({ 1, PLAYERS - erased }, { passes, count })
    must(lb:import_board(path, { name = "copy" }))
    assert.equal(1, #must(lb:find_player("p" .. PLAYERS, { boards = { "copy" } })))
  end)

  it("has each player who changes guild once, at a cost that the number of guilds does not raise", function()
    local GUILDS, MOVES, calls = 2000, 100, {}
    must(lb:create_board("b", { teams = true }))
    for n = 1, GUILDS do
      calls[n] = { "set_entry", { name = "b", scope = n }, "p" .. n, { score = n } }
    end
    must(lb:batch(calls))
    local calm = support.round_trips(lb, function()
      export(function() end)
    end)
    local mover, moved = support.open(server.config), 0
    local busy = support.round_trips(lb, function()
      local _, count = export(function()
        for _ = 1, math.min(20, MOVES - moved) do
          moved = moved + 1
          local n = moved * 19
          must(mover:move_entry({ name = "b", scope = n }, "p" .. n, GUILDS + 1 - n))
        end
      end)
      assert.equal(GUILDS, count)
    end)
    assert.equal(MOVES, moved)
    assert.is_true(busy < 1.5 * calm, ("%d round trips, against %d"):format(busy, calm))
    must(lb:import_board(path, { name = "copy" }))
    for n = 19, 19 * MOVES, 19 do
      assert.equal(1, #must(lb:find_player("p" .. n, { boards = { "copy" } })))
    end
  end)

  it("holds the request ids that are live, so that a retry after a restore counts once", function()
    must(lb:create_board("b", { operator = "add" }))
    must(lb:set_entry("b", "lapsed", { score = 1 }, { request_id = "old match" }))
    faults.expire_request_ids({ server })
    must(lb:export_board("b", path))
    assert.falsy(process.read_file(path):find("old match"))
    must(lb:set_entry("b", "ada", { score = 5 }, { request_id = "match" }))
    must(lb:export_board("b", path))
    must(lb:delete_board("b"))
    must(lb:import_board(path))
    local retried = must(lb:set_entry("b", "ada", { score = 5 }, { request_id = "match" }))
    assert.same({ "duplicate", 5 }, { retried.status, retried.fields.score })
  end)

  it("counts the entries of periods that have expired since", function()
    must(lb:set_time(NOON))
    must(lb:create_board("b", { period = { every = "day", keep = 1 } }))
    write(lb, "b", "a", 1, "b", 2)
    must(lb:set_time(NOON + DAY))
    write(lb, "b", "a", 1)
    must(lb:export_board("b", path))
    must(lb:set_time(NOON + 2 * DAY))
    assert.same({ true, 3, { expired = 2 } }, { lb:import_board(path, { name = "copy" }) })
  end)

  describe("with idle_s", function()
    local function left_on_day(day)
      must(lb:set_time(NOON + day * DAY))
      must(lb:maintain("b"))
      return ids(lb:top_n("b", 5))
    end

    before_each(function()
      must(lb:set_time(NOON))
      must(lb:create_board("b", { idle_s = 10 * DAY }))
      write(lb, "b", "early", 1)
      must(lb:set_time(NOON + 4 * DAY))
      write(lb, "b", "late", 2)
      must(lb:set_time(NOON + 6 * DAY))
    end)

    local function restore_on_day(day)
      must(lb:export_board("b", path))
      must(lb:delete_board("b"))
      must(lb:set_time(NOON + day * DAY))
      must(lb:import_board(path))
    end

    it("does not count the time in a backup", function()
      restore_on_day(100)
      assert.same({ { "late", "early" }, { "late" }, {} }, { left_on_day(103), left_on_day(105), left_on_day(109) })
    end)

    for between, step in pairs({
      nothing = function() end,
      ["a rebuild"] = function() must(lb:alter_board("b", { idle_s = 10 * DAY, shards = 2 })) end,
      ["a backup"] = function() restore_on_day(60) end,
    }) do
      it("does not count the time under a ban, with " .. between .. " in between", function()
        must(lb:ban_player("b", "early"))
        assert.same({}, left_on_day(50))
        step()
        must(lb:set_time(NOON + 100 * DAY))
        must(lb:unban_player("b", "early"))
        assert.same({ { "early" }, {} }, { left_on_day(103), left_on_day(105) })
      end)
    end
  end)
end)
