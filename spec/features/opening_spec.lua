local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write
local MONDAY, HOUR, DAY = 1797811200, 3600, 86400

describe("opening times", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(MONDAY))
  end)
  local function at(seconds) must(lb:set_time(MONDAY + seconds)) end
  local function try(board, options) return lb:set_entry(board or "b", "p", { score = 1 }, options) end
  local function opens_in(seconds, time, ok, err)
    fails("not_open", ("s, at %d"):format(time), ok, err)
    -- The clock runs on after set_time.
    assert.near(seconds, tonumber(err.message:match("opens in (%d+) s")), 10)
    return err
  end
  local function paid(options)
    local ids = {}
    must(lb:settle("b", function(_, about) ids[#ids + 1] = about.id end, options))
    return ids
  end

  it("keep writes out before and after an event, which is then paid once", function()
    must(lb:create_board("b", { opens_at = MONDAY + HOUR, closes_at = MONDAY + DAY }))
    assert.same({ id = "total", starts_at = MONDAY + HOUR, ends_at = MONDAY + DAY }, must(lb:get_period("b")))
    assert.is_false(opens_in(HOUR, MONDAY + HOUR, try("b", { request_id = 1 })).retryable)
    at(HOUR)
    assert.equal("updated", must(try("b", { request_id = 1 })).status)
    at(DAY)
    fails("period_closed", "closed", try())
    fails("period_closed", "closed", lb:remove_entry("b", "p"))
    assert.equal("duplicate", must(try("b", { request_id = 1 })).status)
    assert.same({}, paid())
    at(DAY + 60)
    assert.same({ "total" }, paid())
    assert.equal(1, support.round_trips(lb, function() assert.same({}, paid()) end))
  end)

  it("go by the clock at the call, for a write that waits in the queue", function()
    must(lb:create_board("b", { closes_at = MONDAY + DAY }))
    server:pause()
    local in_time = must(lb.async.set_entry("b", "a", { score = 1 }))
    at(DAY)
    local late = must(lb.async.set_entry("b", "b", { score = 1 }))
    server:resume()
    must(in_time:wait())
    fails("period_closed", "closed", late:wait())
  end)

  it("end the period that holds closes_at, and the snapshots after the next one", function()
    local closes_at = MONDAY + DAY + HOUR
    must(lb:create_board("b", { period = "week", closes_at = closes_at, snapshots = { every = "day", pay = true } }))
    must(try())
    assert.equal(closes_at, must(lb:get_period("b")).ends_at)
    at(5 * DAY)
    assert.same(
      { { "2026-W52" }, { "2026-12-22", "2026-12-23" } },
      { paid({ snapshots = false }), paid({ snapshots = true }) }
    )
  end)

  it("end a cup after open_s, and take a late write only by the period's id", function()
    must(lb:create_board("b", { period = { every = "week", open_s = 2 * DAY } }))
    must(try())
    at(2 * DAY)
    assert.same({ id = "2026-W52", starts_at = MONDAY, ends_at = MONDAY + 2 * DAY }, must(lb:get_period("b")))
    assert.matches("the next opens", opens_in(5 * DAY, MONDAY + 7 * DAY, try()).message)
    fails("not_open", "2026-W52", try({ name = "b", at = MONDAY }))
    must(try({ name = "b", period = "2026-W52" }))
    at(2 * DAY + 60)
    assert.same({ "2026-W52" }, paid())
    fails("period_closed", "closed", try())
    at(7 * DAY)
    assert.equal("2026-W53", must(try()).period)
  end)

  it("keep a cup's writes out of a period to come, and out of the one before while none is open", function()
    must(lb:create_board("b", { period = { every = "week", open_s = 2 * DAY } }))
    fails("not_open", "2026-W53", try({ name = "b", period = "2026-W53" }))
    fails("not_open", "2026-W53", try({ name = "b", at = MONDAY + 7 * DAY }))
    at(3 * DAY)
    fails("not_open", "2026-W51", try({ name = "b", period = "previous" }))
  end)

  it("leave a period that was played to be paid, when closes_at is moved to before it", function()
    must(lb:create_board("b", { period = "day" }))
    must(try())
    must(lb:alter_board("b", { period = "day", closes_at = MONDAY }))
    at(DAY + 60)
    assert.same({ "2026-12-21" }, paid())
  end)

  it("pay a league's groups when its open time is over", function()
    local league = { tiers = { "low", "high" }, promote = 1 }
    must(lb:create_board("b", { period = { every = "week", open_s = DAY }, league = league }))
    must(try())
    at(DAY + 60)
    assert.same({ "2026-W52" }, paid())
  end)

  describe("with a span", function()
    local function create(more, keep)
      local period = { every = "day", span = 3, keep = keep }
      must(lb:create_board("b", support.merged({ operator = "add", period = period }, more or {})))
    end

    it("give the last days, in one round trip, and list no day to come", function()
      create()
      local totals = {}
      for day = 0, 5 do
        at(day * DAY)
        if day < 4 then assert.equal(1, support.round_trips(lb, function() write(lb, "b", "p", 10 ^ day) end)) end
        totals[#totals + 1] = support.score(lb, "b", "p")
        assert.equal(day + 1, #must(lb:list_periods("b")))
      end
      assert.same({ 1, 11, 111, 1110, 1100, 1000 }, totals)
    end)

    it("refuse the whole write if a later day overflows", function()
      create({ fields = { { name = "score", bits = 8 } } })
      write(lb, "b", "p", 100)
      at(DAY)
      fails("out_of_range", "does not fit", lb:set_entry("b", "p", { score = -50 }))
      assert.equal(100, support.score(lb, "b", "p"))
    end)

    it("let no late write from yesterday undo today's newer version", function()
      create({ operator = "set", versions = true })
      at(DAY)
      must(lb:set_entry("b", "p", { score = 6 }, { version = 6 }))
      at(DAY - 1)
      assert.equal("stale", must(try("b", { version = 5 })).status)
      at(DAY)
      assert.equal(6, support.score(lb, "b", "p"))
    end)

    it("keep the order of a batch's writes, removals and reads", function()
      create()
      write(lb, "b", "a", 9)
      local ranked = { with_rank = true }
      local outcomes = must(lb:batch({
        { "set_entry", "b", "b", { score = 1 }, ranked },
        { "remove_entry", "b", "a" },
        { "set_entry", "b", "c", { score = 5 }, ranked },
        { "count", "b" },
        { "set_entry", "b", "d", { score = 2 }, ranked },
      }))
      assert.same({ 2, 1, 2, 2 }, { outcomes[1][2].rank, outcomes[3][2].rank, outcomes[4][2], outcomes[5][2].rank })
    end)

    it("let each day expire at its own time", function()
      create({}, 0)
      must(try())
      for day, id in ipairs({ "21", "22", "23" }) do
        assert.near(day * DAY, raw(server, "TTL", raw(server, "KEYS", "*:ranks:2026-12-" .. id .. ":")[1]), 600)
      end
    end)

    it("take writes only today, and pay no day after closes_at", function()
      create({ closes_at = MONDAY + DAY })
      fails("period_closed", "closed", try({ name = "b", period = "previous" }))
      fails("invalid_args", "366 periods", lb:remove_entry({ name = "b", at = 0 }, "p"))
      must(try())
      at(9 * DAY)
      assert.same({ { "2026-12-21" }, { "2026-12-21" } }, { paid(), must(lb:list_periods("b")) })
    end)
  end)

  for reason, case in pairs({
    ["after opens_at"] = { "invalid_args", { opens_at = 5, closes_at = 5 } },
    ["opens_at must be a whole number"] = { "invalid_args", { opens_at = MONDAY * 1000 } },
    ["1 to 86400"] = { "invalid_args", { period = { every = "day", open_s = DAY + 1 } } },
    ["2 to 31"] = { "invalid_args", { period = { every = "day", span = 32 } } },
    ["every = { days"] = { "invalid_args", { period = { days = 3, from = "2026-01-01", span = 2 } } },
    ["never resets"] = { "invalid_args", { period = { span = 2 } } },
    ["at most one of"] = { "unsupported", { period = { every = "day", span = 2 }, teams = true } },
    ["idle_s"] = { "unsupported", { period = { every = "day", span = 2 }, idle_s = 5 } },
  }) do
    it("are refused with the reason: " .. reason, function() fails(case[1], reason, lb:create_board("b", case[2])) end)
  end
end)
