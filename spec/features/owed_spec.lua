-- What a board owes is paid, whatever happens between the end of a ranking and its payout.
local faults = require("spec.support.faults")
local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write
-- Midnight in UTC, at the start of 21 December 2026.
local MONDAY, HOUR, DAY = 1797811200, 3600, 86400
local NIGHTLY, NIGHTS = { snapshots = { every = "day", at = "21:00", pay = true } }, { snapshots = true }

support.on_each_deployment("a debt", function(world)
  local lb, path
  before_each(function()
    lb, path = world.lb, os.tmpname()
    must(lb:set_time(MONDAY))
  end)
  after_each(function() os.remove(path) end)

  -- A line for each page, with the last two digits of its period or snapshot.
  local function payout(options)
    local pages = {}
    local function record(entries, about)
      pages[#pages + 1] = about.id:sub(-2) .. " " .. table.concat(support.column(entries, "player_id"), " ")
    end
    must(lb:settle("b", record, options))
    return pages
  end

  local function count_expiring_keys()
    local count = 0
    for _, key in ipairs(faults.keys(world.servers)) do
      count = count + (raw(key.server, "PTTL", key.name) >= 0 and 1 or 0)
    end
    return count
  end

  local function restore_at(time)
    must(lb:export_board("b", path))
    must(lb:delete_board("b", { unpaid = "drop" }))
    must(lb:set_time(time))
    must(lb:import_board(path))
  end

  for kind, more in pairs({ plain = {}, sharded = { shards = 3 }, ["of teams"] = { teams = true } }) do
    it("outlasts keep and a handler that fails for a day, on a board that is " .. kind, function()
      must(lb:create_board("b", support.merged(more, { period = { every = "hour", keep = 1 } })))
      local guild, writer = { name = "b", scope = "lions" }, support.open(world.config)
      must(writer:set_time(MONDAY))
      must(writer:set_entry(guild, "ada", { score = 1 }, { data = "x" }))
      assert.same({}, payout())
      write(writer, guild, "bo", 2)
      assert.equal(0, count_expiring_keys())
      for hour = 1, 3 do
        must(lb:set_time(MONDAY + hour * HOUR + 61))
        write(lb, guild, "p" .. hour, 1)
        fails("handler_failed", "down", lb:settle("b", function() return nil, "down" end))
      end
      must(lb:set_time(MONDAY + DAY))
      local first = { name = "b", scope = "lions", at = MONDAY }
      assert.same({ "bo", "ada" }, support.ids(lb:top_n(first, 9)))
      assert.same({ id = "2026-12-21T00", scopes_left = 1, snapshot = false }, must(lb:list_unsettled("b"))[1])
      assert.same({ 4, 1 }, { #must(lb:list_periods("b")), #must(lb:find_player("bo")) })
      assert.same({ "00 bo ada", "01 p1", "02 p2", "03 p3" }, payout())
      assert.same({ 0, {} }, { must(lb:count(first)), payout() })
      assert.same({}, faults.keys(world.servers, "*ranks:*"))
      assert.equal(1, support.round_trips(lb, payout))
    end)
  end

  it("outlasts keep = 0, a correction, a rebuild and a backup", function()
    local definition = { period = { every = "day", keep = 0 } }
    must(lb:create_board("b", definition))
    payout()
    write(lb, "b", "ada", 1, "bo", 2)
    must(lb:set_time(MONDAY + 3 * DAY))
    must(lb:correct_entry({ name = "b", at = MONDAY }, "ada", { score = 3 }))
    fails("board_busy", "2026-12-21", lb:delete_board("b"))
    must(lb:alter_board("b", support.merged(definition, { shards = 2 })))
    restore_at(MONDAY + 9 * DAY)
    assert.equal(0, count_expiring_keys())
    assert.same({ "21 ada bo" }, payout())
  end)

  it("outlasts a shorter keep, which alter_board can give", function()
    must(lb:create_board("b", { period = "day" }))
    for day = 0, 2 do
      must(lb:set_time(MONDAY + day * DAY + 61))
      write(lb, "b", "p" .. day, 1)
      if day == 1 then assert.same({ "21 p0" }, payout()) end
    end
    must(lb:set_time(MONDAY + 9 * DAY))
    must(lb:alter_board("b", { period = { every = "day", keep = 1 } }))
    assert.same({ "2026-12-22", "2026-12-23" }, must(lb:list_periods("b")))
    assert.same({ "22 p1", "23 p2" }, payout())
  end)

  it("can wait for the first settle under a longer keep", function()
    must(lb:create_board("b", { period = { every = "day", keep = 0 } }))
    write(lb, "b", "ada", 1)
    must(lb:alter_board("b", { period = { every = "day", keep = 30 } }))
    local key = faults.keys(world.servers, "*ranks:*")[1]
    assert.is_true(raw(key.server, "TTL", key.name) > 30 * DAY)
    must(lb:set_time(MONDAY + 9 * DAY))
    assert.same({ "21 ada" }, payout())
  end)

  it("of a snapshot is not passed over by a settle that does not say what it pays", function()
    must(lb:create_board("b", NIGHTLY))
    write(lb, "b", "ada", 1)
    must(lb:set_time(MONDAY + 3 * DAY))
    fails("invalid_args", { "snapshots = true", "snapshots = false" }, lb:settle("b", error))
    assert.same({ {}, { "21 ada", "22 ada", "23 ada" } }, { payout({ snapshots = false }), payout(NIGHTS) })

    must(lb:create_board("by hand", { snapshots = true }))
    assert.equal(0, must(lb:settle("by hand", error)))
    must(lb:take_snapshot("by hand", "final", { pay = true }))
    fails("invalid_args", "snapshots = true", lb:settle("by hand", error))
  end)

  it("is not made by a snapshot's id that was used before, and take_snapshot says so", function()
    must(lb:create_board("b", { snapshots = { keep = 0 } }))
    write(lb, "b", "ada", 1)
    assert.is_true(must(lb:take_snapshot("b", "final", { pay = true })))
    fails("invalid_args", "with pay = true", lb:take_snapshot("b", "final"))
    assert.same({ "al ada" }, payout(NIGHTS))
    assert.is_false(must(lb:take_snapshot("b", "final", { pay = true })))
    assert.is_true(must(lb:take_snapshot("b", "look")))
    fails("invalid_args", "with pay = false", lb:take_snapshot("b", "look", { pay = true }))
  end)

  for meanwhile, act in pairs({
    ["nothing"] = function() end,
    ["a rebuild"] = function() must(lb:alter_board("b", support.merged(NIGHTLY, { shards = 3 }))) end,
    ["a close of the last release"] = function()
      must(lb:maintain("b"))
      for _, state in ipairs(faults.keys(world.servers, "*:state")) do
        raw(state.server, "HDEL", state.name, "snapshots:ends")
      end
    end,
  }) do
    it("ends with the night after close_board, with " .. meanwhile, function()
      must(lb:create_board("b", support.merged(NIGHTLY, { shards = 2 })))
      write(lb, "b", "ada", 1)
      must(lb:set_time(MONDAY + 2 * DAY))
      must(lb:close_board("b"))
      act()
      must(lb:set_time(MONDAY + 9 * DAY))
      assert.same({ "21 ada", "22 ada", "23 ada" }, payout(NIGHTS))
      must(lb:alter_board("b", { snapshots = { every = "day", at = "20:00", pay = true }, shards = 4 }))
      must(lb:ban_player("b", "eve"))
      must(lb:set_time(MONDAY + 19 * DAY))
      assert.same({}, payout(NIGHTS))
    end)
  end

  for kind, more in pairs({ ["in place"] = {}, ["by a rebuild"] = { shards = 2 } }) do
    it("stays when its hour is moved into the past " .. kind, function()
      must(lb:create_board("b", NIGHTLY))
      write(lb, "b", "ada", 1)
      must(lb:set_time(MONDAY + DAY + 20.5 * HOUR))
      must(lb:alter_board("b", support.merged(more, { snapshots = { every = "day", at = "20:00", pay = true } })))
      write(lb, "b", "bo", 2)
      must(lb:set_time(MONDAY + 3 * DAY))
      assert.same({ "21 ada", "22 ada", "23 bo ada" }, payout(NIGHTS))
    end)
  end

  it("stays when it falls due in a backup", function()
    must(lb:create_board("b", support.merged(NIGHTLY, { period = { every = "day", keep = 0 } })))
    must(lb:set_time(MONDAY + 20.8 * HOUR))
    write(lb, "b", "ada", 1)
    restore_at(MONDAY + DAY + HOUR)
    write(lb, "b", "bo", 2)
    assert.same({ "21 ada" }, payout(NIGHTS))
  end)

  it("is made up for only so far after a long time in a backup, and not on a closed board", function()
    must(lb:create_board("b", NIGHTLY))
    write(lb, "b", "ada", 1)
    restore_at(MONDAY + 400 * DAY)
    assert.equal(31, #payout(NIGHTS))
    must(lb:close_board("b"))
    restore_at(MONDAY + 405 * DAY)
    assert.equal(1, #payout(NIGHTS))
    restore_at(MONDAY + 410 * DAY)
    must(lb:set_time(MONDAY + 415 * DAY))
    assert.same({}, payout(NIGHTS))
  end)

  for kind, is_snapshot in pairs({ period = false, snapshot = true }) do
    it("of a " .. kind .. " is paid by one table of bands", function()
      local definition = { bands = { { name = "gold", top = 2 } }, snapshots = true }
      local options = { snapshots = is_snapshot, page_size = 1 }
      must(lb:create_board("b", definition))
      write(lb, "b", "ada", 3, "bo", 2, "cy", 1)
      must(is_snapshot and lb:take_snapshot("b", "s", { pay = true }) or lb:close_board("b"))
      definition.bands[1].top = 3
      must(lb:alter_board("b", definition))
      lb:settle("b", function(entries) return entries[1].rank == 1 end, options)
      local narrower = { bands = { { name = "gold", top = 1 } } }
      for _, change in ipairs({ narrower, { ranking = "dense" }, { max_entries = 1 } }) do
        fails("board_busy", "half done", lb:alter_board("b", support.merged(definition, change)))
      end
      assert.equal(2, #payout(options))
      must(lb:alter_board("b", support.merged(definition, narrower)))
    end)
  end

  for kind, more in pairs(support.layouts) do
    it("of a snapshot's top goes to all who share its last rank, and to spares, " .. kind, function()
      must(lb:create_board("b", support.merged(more, { ranking = "competition", snapshots = { top = 3 } })))
      support.fill(lb, "b", 300, function(n) return n > 298 and n or n > 150 and 2 or 1 end)
      must(lb:take_snapshot("b", "tied", { pay = true }))
      local tied, counts = { name = "b", snapshot = "tied" }, {}
      assert.same(
        { 150, 3, 0 },
        { must(lb:count(tied)), must(lb:get_rank(tied, "p151")), (must(lb:get_rank(tied, "p1"))) }
      )
      assert.same({ 150, 150 }, { #must(lb:top_n(tied, 999)), (must(lb:export_csv(tied, path))) })
      local function count(entries, about) counts = { (counts[1] or 0) + #entries, about.count } end
      must(lb:settle("b", count, { snapshots = true, page_size = 7 }))
      assert.same({ 150, 150 }, counts)

      support.fill(lb, "b", 300)
      must(lb:take_snapshot("b", "spared", { pay = true }))
      must(lb:ban_player("b", "p299"))
      assert.same({ "ed p300 p298 p297" }, payout(NIGHTS))
    end)
  end

  it("is none for a period that had expired before the first settle", function()
    must(lb:create_board("b", { period = { every = "day", keep = 1 } }))
    for day = 0, 1 do
      must(lb:set_time(MONDAY + day * DAY))
      write(lb, "b", "ada", 1)
    end
    must(lb:set_time(MONDAY + 2 * DAY + 61))
    assert.same({ "22 ada" }, payout())
  end)
end)

describe("a period that outlasts keep because it is unpaid", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  it("takes late writes and removals", function()
    local midnight, yesterday, paid = 1797811200, { name = "b", period = "previous" }, nil
    must(lb:set_time(midnight - 60))
    must(lb:create_board("b", { period = { every = "day", keep = 0 } }))
    must(lb:settle("b", error))
    support.write(lb, "b", "ada", 1, "cheat", 9)
    must(lb:set_time(midnight + 5))
    support.write(lb, yesterday, "late", 2)
    assert.is_true(must(lb:remove_entry(yesterday, "cheat")))
    must(lb:set_time(midnight + 3600))
    must(lb:settle("b", function(entries) paid = support.column(entries, "player_id") end))
    assert.same({ "late", "ada" }, paid)
  end)
end)
