-- One server's system clock is wrong. Redis's is right, and nobody calls set_time.
local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write
local HOUR, DAY = 3600, 86400

describe("a server whose clock is ahead #processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  -- Periods of this length, the current one of which ends in `left` seconds.
  local function period(every, left, keep)
    return { every = every, reset_at = os.date("!%H:%M:%S", os.time() + left), keep = keep }
  end

  local function ahead(seconds, code, given)
    local environment = "LD_PRELOAD=$PWD/target/spec_preload.so SPEC_CLOCK_AHEAD=" .. seconds
    return process.run(code, support.merged({ config = server.config }, given or {}), environment)
  end

  it("neither pays nor closes the live day, and still pays the day before", function()
    must(lb:create_board("b", { period = period("day", 4 * HOUR, 1) }))
    write(lb, "b", "today", 1)
    write(lb, { name = "b", period = "previous" }, "yesterday", 1)
    local code = "must(lb:settle('b', function(entries) print(entries[1].player_id) end))"
    assert.equal("yesterday", ahead(8 * HOUR, code))
    write(lb, "b", "still open", 1)
  end)

  it("seats nobody in a league's next day, unless that begins within the call's deadline", function()
    local league = { tiers = { "low", "high" }, promote = 1 }
    local code =
      "local ok, result = lb:set_entry(given.name, 'p', { score = 1 }) print(ok and result.tier or result.code)"
    for name, left in pairs({ far = 4 * HOUR, near = 2 }) do
      must(lb:create_board(name, { period = period("day", left), league = league }))
      write(lb, { name = name, at = os.time() + left - HOUR }, "p", 1)
      local given = { name = name, config = support.merged(server.config, { command_timeout_ms = 30000 }) }
      assert.equal(name == "far" and "not_open" or "high", ahead(8 * HOUR, code, given))
    end
    write(lb, "far", "p", 2)
  end)

  for _, method in ipairs({ "close_board", "clear_board" }) do
    it("is refused " .. method .. " on a previous period that is still live", function()
      must(lb:create_board("b", { period = period("day", 4 * HOUR) }))
      write(lb, "b", "p", 1)
      local code = ("print(select(2, lb:%s({ name = 'b', period = 'previous' })))"):format(method)
      assert.matches("lb_query_failed: this machine's clock", ahead(8 * HOUR, code))
      write(lb, "b", "q", 1)
      assert.equal(2, must(lb:count("b")))
    end)
  end

  for job, code in pairs({
    alter_board = "must(lb:alter_board('b', { period = given.period, shards = 2 }))",
    create_board = "assert(select(2, lb:create_board('b', { fields = { 'kills' } })).code == 'board_conflict')",
    ["a backup"] = [[
      local path = os.tmpname()
      must(lb:export_board("b", path))
      must(lb:delete_board("b"))
      must(lb:import_board(path))
      os.remove(path)]],
    ["a write"] = "must(lb:set_entry('b', 'early', { score = 0 }))",
    settle = "must(lb:settle('b', error))",
  }) do
    it("keeps the live period and its expiry through " .. job, function()
      local hourly = period("hour", 1800, 2)
      must(lb:create_board("b", { period = hourly }))
      write(lb, "b", "p", 1)
      ahead(8 * HOUR, code, { period = hourly })
      assert.equal(1, support.score(lb, "b", "p"))
      local key = raw(server, "KEYS", "*ranks:" .. must(lb:get_period("b")).id .. "*")[1]
      -- After the first settle, a period stays until it is paid.
      assert.near(job == "settle" and -1 or 2.5 * HOUR, raw(server, "TTL", key), 120)
    end)
  end

  it("does not shorten a period that it is the first to write", function()
    must(lb:create_board("b", { period = period("day", 4 * HOUR, 0) }))
    ahead(3 * HOUR, "must(lb:set_entry('b', 'p', { score = 0 }))")
    assert.near(4 * HOUR, raw(server, "TTL", raw(server, "KEYS", "*ranks*")[1]), 120)
  end)

  it("does not reopen a settled period for a server whose clock is behind", function()
    must(lb:create_board("b", { period = period("day", DAY - 600, 1) }))
    local behind, id = support.open(server.config), must(lb:get_period({ name = "b", at = os.time() - 2 * DAY })).id
    must(behind:set_time(os.time() - DAY))
    write(behind, { name = "b", period = id }, "winner", 1)
    assert.equal(1, must(behind:settle("b", function() end)))
    write(lb, "b", "p", 1)
    assert.same({}, raw(server, "KEYS", "*" .. id .. "*"))
    fails("period_closed", id, behind:set_entry({ name = "b", period = id }, "second winner", { score = 0 }))
    -- The mark goes too, in the end.
    must(lb:set_time(os.time() + 9 * DAY))
    write(lb, "b", "p", 1)
    assert.equal(0, raw(server, "HEXISTS", raw(server, "KEYS", "*:state")[1], "closed:" .. id))
  end)
end)

describe("a clock that set_time has moved", function()
  local live, tester, server
  local LATER = os.time() + 40 * 86400
  local DEFINITION = { period = { every = "year", keep = 0 }, idle_s = 86400, snapshots = { every = "day" } }
  support.with_redis(function(_, started)
    server = started
    live, tester = support.open({ port = server.port }), support.open({ port = server.port })
    support.must(live:create_board("b", DEFINITION))
    support.write(live, "b", "ada", 1)
  end)

  it("changes nothing on a board that was created on the real clock", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    support.write(tester, "b", "bo", 2)
    support.must(tester:set_time(LATER + 366 * 86400))
    support.must(tester:create_board("b", DEFINITION))
    support.write(tester, "own", "cy", 3)
    for _, call in ipairs({
      { "set_entry", "b", "cy", { score = 3 } },
      { "settle", "b", error },
      { "maintain", "b" },
      { "maintain" },
      { "take_snapshot", "b", "s" },
      { "export_board", "b", path },
      { "merge_boards", "own", "b" },
      { "clear_board", "b" },
      { "close_board", "b" },
      { "alter_board", "b", support.merged(DEFINITION, { shards = 2 }) },
      { "delete_board", "b" },
    }) do
      support.fails("unsupported", "testing = true", tester[call[1]](support.unpack(call, 2)))
    end
    assert.same({ { "bo", "ada" }, {} }, { support.ids(live:top_n("b", 9)), support.must(live:list_snapshots("b")) })
    assert.equal(0, support.must(tester:count("b")))
    support.must(tester:set_time(nil))
    support.write(tester, "b", "cy", 3)
  end)

  it("changes any board through the bindings of testing.start", function()
    for _, lb in ipairs({ support.open(server.config), require("shield.leaderboard.redis")(server.url) }) do
      support.must(lb:set_time(LATER))
      local ok, err = lb:set_entry("b", "cy", { score = 3 })
      support.must(lb:set_time(nil))
      support.must(ok, err)
    end
  end)

  it("changes no live board once configure has taken testing away", function()
    local redis = require("shield.leaderboard.redis")
    local function configure(is_testing)
      local config = support.merged(server.config, { testing = is_testing })
      local instances = { { id = "moved", package = "leaderboard.redis", config = config } }
      support.must(redis.configure({ plugins = { instances = instances, bindings = { moved = "moved" } } }))
    end
    configure(true)
    support.must(redis("moved"):set_time(LATER))
    configure(false)
    support.fails("unsupported", "testing = true", redis("moved"):close_board("b"))
  end)
end)
