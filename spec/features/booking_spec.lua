local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must, fails, write, ids = support.must, support.fails, support.write, support.ids
local NOON, HOUR, DAY = 1798027200, 3600, 86400
local NIGHTLY = { every = "day", at = "21:00", time_zone = "Asia/Shanghai", keep = 20 }

support.on_each_deployment("a booked snapshot", function(world)
  local lb
  before_each(function()
    lb = world.lb
    must(lb:set_time(NOON))
  end)
  local function pending(name) return support.column(must(lb:list_snapshots(name or "b", { pending = true })), "id") end
  local function ranked(id, name) return ids(lb:top_n({ name = name or "b", snapshot = id }, 100)) end

  for _, shards in ipairs({ 1, 4 }) do
    it("is exact for each of seven rushes, though nothing runs for nine days, with shards = " .. shards, function()
      must(lb:create_board("b", { operator = "add", shards = shards, snapshots = NIGHTLY }))
      local expected = {}
      for day = 1, 7 do
        local bands = { { name = "first", top = 1, value = 30 }, { name = "upper", percent = 50, value = 4 * day } }
        local options = { at = NOON + day * DAY + HOUR, pay = true, bands = bands }
        assert.same(
          { true, false },
          { must(lb:take_snapshot("b", day, options)), (must(lb:take_snapshot("b", day, options))) }
        )
      end
      assert.same({ "1", "2", "3", "4", "5", "6", "7" }, pending())
      for day = 1, 9 do
        -- This is the very moment of the rush before, and of the night.
        must(lb:set_time(NOON + (day - 1) * DAY + HOUR))
        write(lb, "b", "a", day, "b", 5, "c", 9 - day, "day" .. day, 1)
        expected[day] = support.listing(lb, "b")
      end

      local paid, first_prizes = 0, {}
      must(lb:settle("b", function(entries, about)
        local rush = { name = "b", snapshot = about.id }
        assert.same(
          { expected[tonumber(about.id)], NOON + about.id * DAY + HOUR },
          { support.listing(lb, rush), about.taken_at }
        )
        for _, entry in ipairs(entries) do
          assert.equal(entry.band, must(lb:get_band(rush, entry.player_id)).band)
          first_prizes[#first_prizes + 1] = entry.band == "first" and about.id .. entry.player_id or nil
        end
        paid = paid + 1
      end, { snapshots = true }))
      assert.same({ 7, { "5c", "6c", "7c" }, {} }, { paid, first_prizes, pending() })
      assert.equal(expected[3], support.listing(lb, { name = "b", snapshot = "2026-12-26" }))
    end)
  end

  it("can be cancelled and booked anew until its moment, and does not delay a snapshot that is taken now", function()
    must(lb:create_board("b", { snapshots = {}, shards = 2 }))
    must(lb:take_snapshot("b", "rush", { at = NOON + DAY, pay = true }))
    fails(
      "invalid_args",
      { "booked already", "cancel" },
      lb:take_snapshot("b", "rush", { at = NOON + HOUR, pay = true })
    )
    fails("invalid_args", "booked already", lb:take_snapshot("b", "rush", { pay = true }))
    write(lb, "b", "p", 1)
    must(lb:take_snapshot("b", "now"))
    assert.same({ { "p" }, {}, {} }, { ranked("now"), ranked("rush"), must(lb:list_unsettled("b")) })
    assert.is_true(must(lb:take_snapshot("b", "rush", { at = false })))
    assert.is_false(must(lb:take_snapshot("b", "rush", { at = false })))
    assert.is_true(must(lb:take_snapshot("b", "rush", { at = NOON + HOUR, pay = true })))
    must(lb:set_time(NOON + HOUR))
    fails("period_closed", "taken already", lb:take_snapshot("b", "rush", { at = false }))
    fails("board_busy", 'snapshot "rush"', lb:delete_board("b"))
    assert.is_false(must(lb:take_snapshot("b", "rush", { at = NOON + HOUR, pay = true })))
  end)

  it("refuses a time that has passed, bands that the board cannot have, and the hundred and first", function()
    must(lb:create_board("b", { snapshots = {}, ranking = "dense" }))
    fails("invalid_args", "has passed", lb:take_snapshot("b", "x", { at = NOON }))
    fails("invalid_args", "whole seconds", lb:take_snapshot("b", "x", { at = NOON * 1000 }))
    fails("unsupported", "dense", lb:take_snapshot("b", "x", { bands = { { name = "a", percent = 5 } } }))
    fails("invalid_args", "options.bands[1] needs", lb:take_snapshot("b", "x", { bands = { { name = "a" } } }))
    for n = 1, 100 do
      must(lb:take_snapshot("b", n, { at = NOON + DAY }))
    end
    fails("invalid_args", "limit of 100", lb:take_snapshot("b", "x", { at = NOON + DAY }))
  end)

  it("is not lost by an alter or a merge", function()
    for _, name in ipairs({ "s1:b", "s2:b" }) do
      must(lb:create_board(name, { snapshots = {} }))
    end
    local options = { at = NOON + DAY, pay = true, bands = { { name = "half", percent = 50 } } }
    must(lb:take_snapshot("s2:b", "rush", options))
    fails("board_conflict", 'booked snapshot "rush"', lb:alter_board("s2:b", {}))
    fails("unsupported", 'snapshot "rush"', lb:alter_board("s2:b", { snapshots = {}, ranking = "dense" }))
    write(lb, "s2:b", "theirs", 1)
    fails("board_conflict", 'has booked the snapshot "rush"', lb:merge_realms({ "s2" }, "s1"))
    must(lb:take_snapshot("s1:b", "rush", options))
    must(lb:merge_realms({ "s2" }, "s1"))
    must(lb:set_time(NOON + DAY))
    write(lb, "s1:b", "late", 2)
    must(lb:maintain())
    assert.same({ "theirs" }, ranked("rush", "s1:b"))
  end)

  it("is whole or not there, wherever the process that books it dies #processes", function()
    for sent = 0, math.huge do
      must(lb:set_time(NOON))
      local name = "b" .. sent
      must(lb:create_board(name, { snapshots = {}, shards = 3 }))
      support.fill(lb, name, 12)
      local call = ("lb:take_snapshot(%q, 'rush', { at = %d })"):format(name, NOON + DAY)
      local booker = stepped(call, { config = world.config, now = NOON })
      local was_cut_off = booker:run_to(sent)
      booker:kill()
      must(lb:maintain(name))
      local is_booked = #pending(name) == 1
      must(lb:set_time(NOON + DAY))
      support.fill(lb, name, 20, function(n) return -n end)
      must(lb:maintain(name))
      local found = ranked("rush", name)
      assert.same(is_booked and { 12, "p12" } or { 0 }, { #found, found[1] })
      if not was_cut_off then return assert.is_true(is_booked) end
    end
  end)
end)
