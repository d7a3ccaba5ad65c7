-- Each debt has one grant id, and no two debts share one.
local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, write = support.fails, support.must, support.write
local MONDAY, DAY = 1797811200, 86400
-- What the last release gives player ada for the total of board "b".
local RELEASED_ID = "8f50f63b7968f3cd5a163396150e4048"

describe("a grant id", function()
  local lb, server, path
  support.with_redis(function(...)
    lb, server = ...
    path = os.tmpname()
    must(lb:set_time(MONDAY))
  end)
  after_each(function() os.remove(path) end)

  local function grant_ids(name, is_of_snapshots)
    local ids = {}
    local function record(entries) ids = support.joined(ids, support.column(entries, "grant_id")) end
    must(lb:settle(name, record, { snapshots = is_of_snapshots or false }))
    return ids
  end

  local function play_event()
    write(lb, "b", "ada", 1)
    must(lb:close_board("b"))
    return grant_ids("b")[1]
  end

  it("is new each time that an event is created again", function()
    local seen = {}
    for _ = 1, 3 do
      must(lb:create_board("b"))
      local id = play_event()
      assert.is_nil(seen[id])
      seen[id] = true
      must(lb:delete_board("b"))
    end
    assert.is_true(seen[RELEASED_ID])
  end)

  it("stays when Redis loses the board", function()
    for _, was_deleted in ipairs({ false, true }) do
      if was_deleted then must(lb:delete_board("b")) end
      must(lb:create_board("b"))
      local id = play_event()
      support.raw(server, "FLUSHALL")
      assert.same({ id, not was_deleted }, { play_event(), id == RELEASED_ID })
    end
  end)

  it("stays through a deletion and a restore, also from a backup of the last release", function()
    write(lb, "b", "ada", 1)
    must(lb:close_board("b"))
    must(lb:export_board("b", path))
    local text = process.read_file(path)
    local older = text:gsub('"format":3', '"format":2'):gsub(',"exported_at_ms":[^\n]*', "}}")
    for _, file in ipairs({ text, older }) do
      must(lb:delete_board("b", { unpaid = "drop" }))
      must(lb:import_board(process.write_file(file, path)))
      assert.same({ RELEASED_ID }, grant_ids("b"))
    end
  end)

  it("stays for what has ended under any name, and is another for what has not", function()
    must(lb:create_board("b", { period = "day", snapshots = { every = "day", at = "21:00", pay = true } }))
    write(lb, "b", "ada", 1)
    must(lb:set_time(MONDAY + DAY + 61))
    write(lb, "b", "ada", 1)
    must(lb:export_board("b", path))
    must(lb:set_time(MONDAY + 2 * DAY + 61))
    must(lb:import_board(path, { name = "c" }))
    must(lb:export_board("c", path))
    must(lb:import_board(path, { name = "d" }))
    for _, of_snapshots in ipairs({ true, false }) do
      local ids = grant_ids("b", of_snapshots)
      assert.same({ 2, ids, ids }, { #ids, grant_ids("c", of_snapshots), grant_ids("d", of_snapshots) })
    end

    local seen = {}
    for _, name in ipairs({ "b", "c", "d" }) do
      write(lb, name, "ada", 1)
      must(lb:close_board(name))
      local id = grant_ids(name)[1]
      assert.is_nil(seen[id])
      seen[id] = true
    end
  end)

  it("stays for an event that was closed, or whose time was over, under another name", function()
    for _, definition in ipairs({ {}, { closes_at = MONDAY + 100 }, { period = "year" } }) do
      must(lb:set_time(MONDAY))
      must(lb:create_board("b", definition))
      write(lb, "b", "ada", 1)
      if not definition.closes_at then must(lb:close_board("b")) end
      must(lb:export_board("b", path))
      must(lb:set_time(MONDAY + 200))
      must(lb:import_board(path, { name = "c" }))
      local ids = grant_ids("b")
      assert.same({ 1, ids }, { #ids, grant_ids("c") })
      must(lb:delete_board("b"))
      must(lb:delete_board("c"))
    end
  end)

  it("goes with one rank through the restore of a half-paid board", function()
    write(lb, "b", "ada", 3, "bo", 2)
    must(lb:close_board("b"))
    lb:settle("b", function(entries) return entries[1].rank == 1 end, { page_size = 1 })
    must(lb:export_board("b", path))
    must(lb:import_board(path, { name = "c" }))
    fails("period_closed", "final", lb:correct_entry("c", "bo", { score = 9 }))
    assert.same(grant_ids("b"), grant_ids("c"))
  end)

  it("is new after a board has forgotten what it paid", function()
    must(lb:create_board("b"))
    play_event()
    must(lb:clear_board("b"))
    must(lb:create_board("b", { period = "day" }, { drop = { "period" } }))
    must(lb:create_board("b", { snapshots = true }))
    local function pay_final()
      write(lb, "b", "ada", 1)
      must(lb:take_snapshot("b", "final", { pay = true }))
      return grant_ids("b", true)[1]
    end
    local first = pay_final()
    must(lb:set_time(MONDAY + 10))
    must(lb:alter_board("b", {}, { drop = { "snapshots" } }))
    must(lb:set_time(MONDAY + 20))
    must(lb:alter_board("b", { snapshots = true }))
    assert.are_not.equal(first, pay_final())
    assert.are_not.equal(RELEASED_ID, play_event())
  end)

  it("is new for a snapshot's id that comes again after a change of the period", function()
    local function play_final(definition)
      must(lb:create_board("b", definition))
      write(lb, "b", "ada", 1)
      must(lb:take_snapshot("b", "final", { pay = true }))
      local id = grant_ids("b", true)[1]
      must(lb:clear_board("b"))
      return assert(id)
    end
    assert.not_equal(play_final({ snapshots = { keep = 0 } }), play_final({ period = "day", snapshots = { keep = 0 } }))
  end)
end)
