local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write
-- Noon in Shanghai on 23 December 2026, and 21:00 that day.
local NOON, NIGHT, DAY = 1797998400, 1798030800, 86400
local NIGHTLY = { every = "day", at = "21:00", time_zone = "Asia/Shanghai" }

local function at(id) return { name = "b", snapshot = id } end

local function scores(lb, board)
  local listed = {}
  for index, entry in ipairs(must(lb:top_n(board, 100))) do
    listed[index] = entry.player_id .. "=" .. entry.fields.score
  end
  return table.concat(listed, " ")
end

local function listed(lb) return support.column(must(lb:list_snapshots("b")), "id") end

describe("a cursor in a snapshot with top", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  it("keeps the last tie whole after another snapshot has become the latest", function()
    local latest = { name = "b", snapshot = "latest" }
    must(lb:create_board("b", { ranking = "competition", snapshots = { top = 3 } }))
    support.write(lb, "b", "a", 9, "b", 5, "c", 5, "d", 5, "e", 5, "f", 5)
    must(lb:take_snapshot("b", "first"))
    local cursor = must(lb:page(latest, { limit = 2 })).next
    must(lb:take_snapshot("b", "second"))
    assert.equal(4, #must(lb:page(latest, { cursor = cursor })).entries)
  end)
end)

describe("snapshots", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(NOON))
  end)
  local function create(rules, more)
    must(lb:create_board("b", support.merged({ snapshots = support.merged(NIGHTLY, rules or {}) }, more or {})))
  end
  local function keys(pattern) return #raw(server, "KEYS", pattern) end

  for layout, definition in pairs(support.layouts) do
    it("are as of their moments, however late they are built, on a " .. layout .. " board", function()
      create({}, definition)
      for night = 0, 2 do
        must(lb:set_time(NIGHT + night * DAY - 10))
        write(lb, "b", "a", night, "n" .. night, 9)
        must(lb:remove_entry("b", "n" .. night - 1))
      end
      must(lb:set_time(NIGHT + 2 * DAY))
      write(lb, "b", "a", 100)
      assert.same({ "", {} }, { scores(lb, at("latest")), listed(lb) })
      assert.same({ 3, 0 }, { must(lb:maintain()), must(lb:maintain("b")) })
      assert.same({ id = "2026-12-23", taken_at = NIGHT }, must(lb:list_snapshots("b"))[1])
      for id, expected in pairs({ ["2026-12-23"] = "n0=9 a=0", ["2026-12-24"] = "n1=9 a=1", latest = "n2=9 a=2" }) do
        assert.equal(expected, scores(lb, at(id)))
      end
      assert.equal(0, keys("*:sav*"))
    end)
  end

  it("cost one round trip to write, to read, to compare with, and to find nothing due", function()
    create()
    write(lb, "b", "a", 1, "z", 2)
    must(lb:set_time(NIGHT + 1))
    must(lb:maintain("b"))
    local since = { compare_to = { snapshot = "latest" } }
    for _, call in ipairs({
      { "set_entry", "b", "a", { score = 3 } },
      { "top_n", at("latest"), 5 },
      { "top_n", "b", 5, since },
      { "page", "b", since },
      { "get_entry", "b", "a", since },
      { "maintain", "b" },
      { "settle", "b", error, { snapshots = true } },
    }) do
      assert.equal(1, support.round_trips(lb, function() must(lb[call[1]](support.unpack(call, 2))) end), call[1])
    end
    assert.same({ 2, 1 }, support.column(must(lb:page("b", since)).entries, "previous_rank"))
  end)

  it("are of the period that ends at their moment, which waits for them before it expires", function()
    create({}, { period = { every = "day", reset_at = "21:00", time_zone = "Asia/Shanghai", keep = 0 } })
    write(lb, { name = "b", scope = "g" }, "a", 1)
    assert.equal(-1, raw(server, "PTTL", raw(server, "KEYS", "*:ranks:*")[1]))
    must(lb:set_time(NIGHT + 3 * DAY))
    write(lb, "b", "later", 2)
    must(lb:maintain("b"))
    local snapshot = { name = "b", snapshot = "2026-12-23", scope = "g" }
    assert.same({ "a=1", "2026-12-22" }, { scores(lb, snapshot), must(lb:get_period(snapshot)).id })
    assert.same({ { "g" }, { "2026-12-26" } }, { must(lb:list_scopes(snapshot)), must(lb:list_periods("b")) })
    assert.equal(0, keys("*:2026-12-22:*"))
  end)

  it("are taken on demand, once for each id", function()
    create()
    write(lb, "b", "a", 1)
    must(lb:take_snapshot("b", "决赛:1"))
    write(lb, "b", "a", 2)
    assert.same({ true, false }, { lb:take_snapshot("b", "决赛:1") })
    assert.same({ "a=1", "" }, { scores(lb, at("决赛:1")), scores(lb, at("latest")) })
    assert.equal(0, must(lb:settle("b", error, { snapshots = true })))
    fails("invalid_args", "latest", lb:take_snapshot("b", "Latest"))
    fails("invalid_args", "schedule", lb:take_snapshot("b", "2030-01-01"))
    fails("invalid_args", "no snapshots", lb:take_snapshot("other", "x"))
  end)

  it("cannot be written, and keep the data of their moment", function()
    create()
    must(lb:set_entry("b", "a", { score = 0 }, { data = "old" }))
    must(lb:set_time(NIGHT))
    must(lb:set_data("b", "a", "new"))
    must(lb:maintain("b"))
    must(lb:set_data("b", "a", "newer"))
    assert.equal("old", must(lb:get_entry(at("latest"), "a")).data)
    for _, call in ipairs({
      { "set_entry", at("latest"), "a", { score = 0 } },
      { "set_entries", at("absent"), { { player_id = "a", fields = { score = 0 } } } },
      { "remove_entry", at("latest"), "a" },
      { "clear_board", at("latest") },
      { "close_board", at("latest") },
      { "merge_boards", "other", at("latest") },
    }) do
      fails("period_closed", "snapshot", lb[call[1]](support.unpack(call, 2)))
    end
    assert.equal(1, must(lb:merge_boards(at("latest"), "copy")))
  end)

  it("stay until they are paid, each with its own grant ids, and leave the board open", function()
    create({ pay = true, keep = 1 })
    write(lb, "b", "a", 1)
    must(lb:set_time(NIGHT + 2 * DAY))
    local err = fails("handler_failed", 'snapshot "2026-12-23"', lb:settle("b", error, { snapshots = true }))
    assert.same({ "2026-12-23", 3 }, { err.rankings[1].id, #listed(lb) })
    local grants, seen = {}, {}
    local function pay(entries, about)
      assert.is_nil(grants[entries[1].grant_id])
      grants[entries[1].grant_id], seen[#seen + 1] = true, about
    end
    assert.same(
      { 0, 3 },
      { must(lb:settle("b", pay, { snapshots = false })), must(lb:settle("b", pay, { snapshots = true })) }
    )
    assert.same({ id = "2026-12-23", taken_at = NIGHT, count = 1 }, seen[1])
    assert.same({ { "2026-12-25" }, 1 }, { listed(lb), keys("*:ranks:~*") })
    write(lb, "b", "a", 2)
    must(lb:close_board("b"))
    assert.equal(1, must(lb:settle("b", pay, { snapshots = false })))
  end)

  it("are not taken and paid again once they are gone, even after a backup", function()
    create({ pay = true, keep = 0 })
    write(lb, "b", "a", 1)
    must(lb:take_snapshot("b", "final", { pay = true }))
    must(lb:set_time(NIGHT))
    assert.equal(2, must(lb:settle("b", function() end, { snapshots = true })))
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    must(lb:export_board("b", path))
    must(lb:delete_board("b"))
    must(lb:import_board(path))
    must(
      lb:alter_board(
        "b",
        { snapshots = support.merged(NIGHTLY, { at = "22:00", pay = true }), shards = 2 },
        { drop = { "snapshots" } }
      )
    )
    must(lb:take_snapshot("b", "final", { pay = true }))
    must(lb:set_time(NIGHT + 3600))
    assert.same({ 0, {} }, { must(lb:settle("b", error, { snapshots = true })), listed(lb) })
  end)

  it("are not reordered before they are paid, and the latest outlasts those taken by hand", function()
    create({ pay = true, keep = 1 })
    write(lb, "b", "a", 1)
    must(lb:set_time(NIGHT))
    fails(
      "board_busy",
      "2026-12-23",
      lb:alter_board("b", { sort = "asc", snapshots = NIGHTLY }, { drop = { "snapshots" } })
    )
    must(lb:settle("b", function() end, { snapshots = true }))
    must(lb:take_snapshot("b", "one"))
    must(lb:take_snapshot("b", "two"))
    assert.same({ "2026-12-23", "two" }, listed(lb))
  end)

  it("give a place that a ban frees during the build to the next player #processes", function()
    create({ top = 3 }, { bands = { { name = "best", percent = 0.1 } } })
    support.fill(lb, "b", 2000)
    must(lb:set_time(NIGHT))
    support.fill(lb, "b", 1500, function() return 0 end)
    local builder = stepped("lb:maintain('b')", { config = server.config, now = NIGHT })
    builder:run_until(function() return keys("*:ranks:~*") > 0 end)
    must(lb:ban_player("b", "p1999"))
    must(builder:finish())
    assert.equal("p2000=2000 p1998=1998 p1997=1997", scores(lb, at("latest")))
    must(lb:unban_player("b", "p1999"))
    assert.same(
      { rank = 3, next = { band = "best", rank = 2, value = 1999 } },
      must(lb:get_band(at("latest"), "p1998"))
    )
  end)

  it("keep no hidden player who was below their top, and count all for a percentile", function()
    create({ top = 2 })
    support.fill(lb, "b", 5)
    must(lb:ban_player("b", "p1"))
    must(lb:take_snapshot("b", "x"))
    must(lb:unban_player("b", "p1"))
    assert.equal(80, must(lb:percentile(at("x"), "p5")))
    must(lb:ban_player("b", "p5"))
    assert.equal("p4=4 p3=3", scores(lb, at("x")))
  end)

  it("leave nothing to do on a board that Redis has lost", function()
    create()
    write(lb, "b", "a", 1)
    raw(server, "FLUSHALL")
    assert.equal(0, must(lb:maintain("b")))
  end)

  it(
    "need a schedule that has moments",
    function()
      fails("invalid_args", { "snapshots.every", '"day"' }, lb:create_board("b", { snapshots = { every = "total" } }))
    end
  )

  it("that would not be kept are never built", function()
    create({ every = "hour", keep = 2 })
    write(lb, "b", "a", 1)
    must(lb:set_time(NOON + 1000 * DAY))
    assert.same({ 2, 2 }, { must(lb:maintain("b")), #listed(lb) })
  end)

  it("keep only the top of each ranking and some spares, in any number of shards", function()
    create({ top = 3 }, { shards = 4 })
    support.fill(lb, "b", 3000)
    must(lb:set_time(NIGHT))
    write(lb, "b", "p3000", 0, "p1", 1e6)
    must(lb:maintain("b"))
    assert.same({ "p3000=3000 p2999=2999 p2998=2998", 3 }, { scores(lb, at("latest")), must(lb:count(at("latest"))) })
    for _, key in ipairs(raw(server, "KEYS", "*:ranks:~*")) do
      assert.is_true(raw(server, "ZCARD", key) <= 8)
    end
  end)

  it("go on being paged when a newer one is built, and are seen at once by another process", function()
    create()
    write(lb, "b", "a", 2, "z", 1)
    must(lb:set_time(NIGHT))
    must(lb:maintain("b"))
    local other = support.open(server.config)
    local first = must(other:page(at("latest"), { limit = 1 }))
    write(lb, "b", "z", 0)
    must(lb:set_time(NIGHT + DAY))
    must(lb:maintain("b"))
    assert.equal(1, must(other:page(at("latest"), { cursor = first.next })).entries[1].fields.score)
    assert.equal("a=2 z=0", scores(other, at("latest")))
    fails("invalid_args", "cursor", other:page("b", { cursor = first.next }))
  end)

  it("lose every trace of an erased player, even before they are built", function()
    create()
    write(lb, "b", "victim", 1, "other", 2)
    must(lb:take_snapshot("b", "s"))
    must(lb:set_time(NIGHT))
    must(lb:remove_entry("b", "victim"))
    assert.equal(0, must(lb:erase_player("victim")))
    for _, key in ipairs(raw(server, "KEYS", "*")) do
      assert.falsy(raw(server, "DUMP", key):find("victim"), key)
    end
    must(lb:maintain("b"))
    assert.same({ "other=2", "other=2" }, { scores(lb, at("s")), scores(lb, at("latest")) })
  end)

  it("can be added to a board and removed, and leave no key", function()
    local period = { every = "week", keep = 1 }
    must(lb:create_board("b", { period = period }))
    write(lb, "b", "a", 1)
    local plain_keys = keys("*")
    must(lb:set_time(NOON + DAY))
    must(lb:alter_board("b", { period = period, snapshots = NIGHTLY }))
    assert.equal(0, must(lb:maintain("b")))
    must(lb:set_time(NIGHT + DAY))
    must(lb:alter_board("b", { period = period, snapshots = support.merged(NIGHTLY, { at = "22:00" }) }))
    write(lb, "b", "a", 2)
    must(lb:set_time(NIGHT + DAY + 3600))
    assert.same({ 0, "a=1" }, { must(lb:maintain("b")), scores(lb, at("2026-12-24")) })
    must(lb:alter_board("b", { period = period }, { drop = { "snapshots" } }))
    assert.same({ plain_keys, {} }, { keys("*"), listed(lb) })
  end)

  it("are maintained, and players erased, past a board that cannot be read", function()
    write(lb, "a", "p", 1)
    raw(server, "SET", raw(server, "KEYS", "*:root")[1], '{"format":4}')
    create()
    write(lb, "b", "p", 1)
    must(lb:set_time(NIGHT))
    local other = support.open(server.config)
    must(other:set_time(NIGHT))
    fails("board_conflict", "format 4", other:maintain())
    fails("board_conflict", "format 4", other:erase_player("p"))
    assert.same({ 1, 0 }, { #listed(lb), must(lb:count("b")) })
  end)

  it("refuse a malformed schedule or selector, with the key and the form", function()
    for texts, rules in pairs({
      [{ "snapshots.every", "day" }] = { every = "night" },
      [{ "snapshots.at", '"05:00"' }] = { every = "day", at = "9pm" },
      [{ "snapshots.at", '"05:00"', "21" }] = { every = "day", at = 21 },
      [{ "snapshots.time_zone", "Asia/Shanghai" }] = { every = "day", time_zone = "Beijing" },
      [{ "snapshots.week_start", '"week"' }] = { every = "day", week_start = "sunday" },
      [{ "snapshots.at", "every" }] = { at = "21:00" },
      [{ "snapshots.pay", "every" }] = { pay = true },
      [{ "snapshots.keep", "0 to 1000" }] = { keep = -1 },
      [{ "snapshots.top", "whole number" }] = { top = 0 },
      [{ "reset_at", "every, at, time_zone" }] = { every = "day", reset_at = "21:00" },
      [{ "definition.snapshots must be a table" }] = "day",
    }) do
      fails("invalid_args", texts, lb:create_board("b", { snapshots = rules }))
    end
    fails("invalid_args", "no snapshots", lb:top_n(at("latest"), 1))
    must(lb:create_board("b"))
    fails("invalid_args", "no snapshots", lb:settle("b", error, { snapshots = true }))
    create()
    fails("invalid_args", { "snapshot", '"latest"' }, lb:top_n(at(true), 1))
    fails("invalid_args", { "snapshot", "period" }, lb:top_n({ name = "b", snapshot = "x", period = "current" }, 1))
    fails("invalid_args", "options must be a table", lb:among("b", {}, "a stray value"))
    fails("invalid_args", "name alone", lb:ban_player(at("latest"), "p"))
    for _, baseline in ipairs({ "latest", {}, { snapshot = "x", period = "current" }, { period = "previous" } }) do
      fails("invalid_args", "compare_to", lb:top_n("b", 1, { compare_to = baseline }))
    end
  end)

  it("go by Redis's clock when a server's is wrong #processes", function()
    must(lb:set_time(nil))
    local function with_clock_off(seconds, code)
      return process.run(
        code,
        { config = server.config },
        "LD_PRELOAD=$PWD/target/spec_preload.so SPEC_CLOCK_AHEAD=" .. seconds
      )
    end
    must(lb:create_board("b", { snapshots = { every = "day", at = os.date("!%H:%M:%S", os.time() + 3600) } }))
    with_clock_off(8 * 3600, "must(lb:set_entry('b', 'a', { score = 1 })); assert(must(lb:maintain('b')) == 0)")
    assert.equal(0, keys("*:saved:*"))

    must(lb:delete_board("b"))
    must(lb:set_time(os.time() - 7200))
    must(lb:create_board("b", { snapshots = { every = "day", at = os.date("!%H:%M:%S", os.time() - 3600) } }))
    write(lb, "b", "a", 1)
    with_clock_off(-8 * 3600, "must(lb:set_entry('b', 'a', { score = 2 })); assert(must(lb:maintain('b')) == 1)")
    assert.equal("a=1", scores(lb, at("latest")))
  end)
end)

support.on_each_deployment("a snapshot that is being built #processes", function(world)
  local function start_builder()
    local config = support.merged(world.config, { command_timeout_ms = 60000 })
    return stepped("lb:maintain('b')", { config = config, now = NIGHT + 2 * DAY })
  end

  -- SNAPSHOT_PLAYERS=1000000 makes it a long run.
  local players = tonumber(os.getenv("SNAPSHOT_PLAYERS")) or 6000

  for layout, definition in pairs(support.layouts) do
    it("equals the " .. layout .. " board at its moment, while that changes and builders are killed", function()
      local lb, random, live, banned, nights = world.lb, support.random(13), {}, {}, {}
      must(lb:set_time(NOON))
      must(lb:create_board("b", support.merged(definition, { snapshots = NIGHTLY })))
      support.fill(lb, "b", players, function(n)
        live["p" .. n] = n % 1000
        return n % 1000
      end)
      local function change()
        local calls = {}
        for index = 1, 200 do
          local id = "p" .. random(1, players + 100)
          local score = index % 5 > 0 and random(0, 1000) or nil
          calls[index] = score and { "set_entry", "b", id, { score = score } } or { "remove_entry", "b", id }
          if not (banned[id] and score) then live[id] = score end
        end
        must(lb:batch(calls))
        local id, unbanned = "p" .. random(1, players), random(1, 3) == 1 and next(banned)
        must(lb[unbanned and "unban_player" or "ban_player"]("b", unbanned or id))
        banned[unbanned or id] = not unbanned or nil
      end
      for night = 0, 2 do
        nights["2026-12-2" .. 3 + night] = support.merged(live)
        must(lb:set_time(NIGHT + night * DAY))
        change()
      end

      local kills = 0
      repeat
        local builder, is_running = start_builder(), true
        for _ = 1, 10 do
          is_running = is_running and builder:run_to(builder.sent + random(3, 6) + math.floor(players / 5000))
          change()
        end
        if is_running then
          builder:kill()
          kills = kills + 1
        else
          must(builder:finish())
        end
      until not is_running
      assert.is_true(kills > 0)

      for id, expected in pairs(nights) do
        local page
        repeat
          page = must(lb:page(at(id), { limit = 10000, cursor = page and page.next }))
          for _, entry in ipairs(page.entries) do
            if banned[entry.player_id] or expected[entry.player_id] ~= entry.fields.score then
              error(entry.player_id .. " differs in " .. id)
            end
            expected[entry.player_id] = nil
          end
        until not page.next
        for player, score in pairs(expected) do
          assert.is_true(banned[player], player .. " is missing from " .. id)
          must(lb:unban_player("b", player))
          assert.equal(score, support.score(lb, at(id), player))
          must(lb:ban_player("b", player))
        end
      end
      assert.same({}, faults.keys(world.servers, "*:sav*"))
    end)
  end

  it("on demand cuts every shard at one moment", function()
    local lb = world.lb
    must(lb:create_board("b", { shards = 16, snapshots = { keep = 20 } }))
    local writer = process.start(
      [[for n = 1, math.huge do
        must(lb:set_entry("b", n, { score = n }))
        if n == 100 then print("writing") end
      end]],
      { config = world.config }
    )
    finally(function() writer:kill() end)
    assert.equal("writing", writer:line())
    for id = 1, 10 do
      must(lb:take_snapshot("b", id))
      assert.equal(must(lb:top_n(at(id), 1))[1].fields.score, must(lb:count(at(id))))
    end
  end)
end)
