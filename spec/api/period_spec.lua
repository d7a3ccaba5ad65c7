local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, ids, raw, write = support.fails, support.must, support.ids, support.raw, support.write
-- Friday 2026-12-25T17:00:00Z.
local CHRISTMAS, DAY = 1798218000, 86400

describe("periods", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(CHRISTMAS))
  end)

  local function period_at(period, at)
    must(lb:create_board("b", { period = period }))
    return must(lb:get_period({ name = "b", at = at }))
  end

  it("have the documented ids, which select them again", function()
    for id, period in pairs({
      total = "total",
      ["2026-12-25T17"] = "hour",
      ["2026-12-25"] = "day",
      ["2026-W52"] = "week",
      ["2026-12"] = "month",
      ["2026-Q4"] = "quarter",
      ["2026"] = "year",
      ["2026-S4"] = "season",
      ["2026-12-21"] = { every = { days = 14, from = "2026-01-05" } },
      ["2026-W51"] = { every = "week", week_start = "Sunday" },
      ["2026-12-26"] = { every = "day", time_zone = "Asia/Shanghai" },
      ["2026-12-24"] = { every = "day", reset_at = "17:01" },
    }) do
      local found = period_at(period, CHRISTMAS)
      assert.equal(id, found.id)
      assert.same(found, must(lb:get_period({ name = "b", period = id })))
      assert.same(found, must(lb:get_period("b")))
    end
    assert.equal("2026-S4", period_at("season", CHRISTMAS + 50 * DAY).id)
    assert.same({ id = "2025-W01", starts_at = 1735516800, ends_at = 1736121600 }, period_at("week", 1735603200))
  end)

  it("turn at the zone's midnight, whatever the host's zone", function()
    for _, zone in ipairs({ "UTC", "America/Los_Angeles", "Pacific/Kiritimati" }) do
      assert.equal(
        "2026-02 2026-03",
        process.run(
          [[
        must(lb:create_board("b", { period = { every = "month", time_zone = "Asia/Shanghai" } }))
        local function id(at) return must(lb:get_period({ name = "b", at = at })).id end
        io.write(id(1772294399), " ", id(1772294400))]],
          { config = server.config },
          "TZ=" .. zone
        )
      )
    end
  end)

  it("are refused with the accepted form when misspelled", function()
    for text, period in pairs({
      ["Asia/Shanghai"] = { every = "day", time_zone = "Mars/Olympus" },
      IANA = { every = "day", time_zone = "localtime" },
      ['"05:00"'] = { every = "day", reset_at = "25:00" },
      ["hour, day, week"] = "weekly",
      ['"2026-01-05"'] = { every = { days = 14, from = "5/1/2026" } },
      ["period.every"] = { keep = 3 },
    }) do
      fails("invalid_args", text, lb:create_board("b", { period = period }))
    end
    must(lb:create_board("b", { period = "week" }))
    for _, id in ipairs({ "2026-W54", "2026-W5", "2026-52", "2025-W53", "total", "last", "2026-W52:x" }) do
      fails("invalid_args", '"2026-W52"', lb:top_n({ name = "b", period = id }, 1))
    end
    fails("invalid_args", "seconds", lb:top_n({ name = "b", at = CHRISTMAS * 1000 }, 1))
    fails("invalid_args", "seconds", lb:set_time(-1))
    fails("invalid_args", "no periods", lb:top_n({ name = "plain", period = "previous" }, 1))
  end)

  for layout, definition in pairs(support.layouts) do
    describe("on a " .. layout .. " board", function()
      local function create(period, more)
        must(lb:create_board("b", support.merged(definition, { period = period }, more or {})))
      end
      local previous = { name = "b", period = "previous" }

      it("roll over by the clock, and remember request ids across the reset", function()
        create("day", { operator = "add" })
        assert.equal("2026-12-25", must(lb:set_entry("b", "p", { score = 1 }, { request_id = "m" })).period)
        must(lb:set_time(CHRISTMAS + DAY))
        assert.equal("duplicate", must(lb:set_entry("b", "p", { score = 1 }, { request_id = "m" })).status)
        assert.same({ {}, { "p" } }, { ids(lb:top_n("b", 5)), ids(lb:top_n(previous, 5)) })
        assert.same({ "2026-12-25" }, must(lb:list_periods("b")))
      end)

      it("list the periods and scopes that hold entries", function()
        create("day")
        for scope = 1, 300 do
          write(lb, { name = "b", scope = scope, period = "previous" }, "p", 1)
        end
        write(lb, { name = "b", scope = "eu:west" }, "p", 1, "q", 2)
        write(lb, { name = "b", scope = 9001 }, "p", 1)
        write(lb, { name = "b", period = "2026-01-01" }, "p", 1)
        write(lb, { name = "b", period = "2026-02-02" }, "left", 1)
        must(lb:remove_entry({ name = "b", period = "2026-02-02" }, "left"))
        assert.same({ "2026-01-01", "2026-12-24", "2026-12-25" }, must(lb:list_periods("b")))
        assert.same({ "2026-12-25" }, must(lb:list_periods({ name = "b", scope = "9001" })))
        assert.same({ "9001", "eu:west" }, must(lb:list_scopes("b")))
        assert.equal(300, #must(lb:list_scopes(previous)))
      end)

      it("close in every scope, but can still be moderated", function()
        create("day")
        must(lb:set_entry("b", "p", { score = 1 }, { request_id = "m" }))
        must(lb:close_board("b"))
        fails("period_closed", "2026-12-25", lb:set_entry({ name = "b", scope = "new" }, "q", { score = 0 }))
        fails("period_closed", "closed", lb:remove_entry("b", "p"))
        fails("period_closed", "closed", lb:set_entries("b", { { player_id = "q", fields = { score = 0 } } }))
        assert.equal("duplicate", must(lb:set_entry("b", "p", { score = 1 }, { request_id = "m" })).status)
        must(lb:set_data("b", "p", "renamed"))
        assert.equal("renamed", must(lb:get_entry("b", "p")).data)
        must(lb:set_time(CHRISTMAS + DAY))
        write(lb, "b", "p", 1)
      end)

      local function fill_every_key()
        create({ every = "day", keep = 1 }, { ranking = layout ~= "sharded" and "dense" or nil })
        for _, board in ipairs({ "b", { name = "b", scope = 1 } }) do
          write(lb, board, "p", 1, "cheat", 2)
          must(lb:set_entry(board, "named", { score = 3 }, { data = "x" }))
        end
        write(lb, { name = "b", scope = 2 }, "returns", 1)
        must(lb:set_data("b", "returns", "y"))
        for _, id in ipairs({ "cheat", "returns" }) do
          must(lb:ban_player("b", id))
        end
        must(lb:unban_player("b", "returns"))
        must(lb:close_board("b"))
      end

      it("have Redis expire every key when keep lets them go, even after a rebuild", function()
        fill_every_key()
        for _ = 1, 2 do
          local keys = raw(server, "KEYS", "*2026-12-25*")
          assert.is_true(#keys >= 8)
          for _, key in ipairs(keys) do
            assert.near(DAY + 7 * 3600, raw(server, "TTL", key), 120, key)
          end
          must(
            lb:alter_board(
              "b",
              { shards = 2, period = { every = "day", keep = 1 } },
              { drop = { "score.type", "ranking" } }
            )
          )
        end
      end)

      it("expire by set_time too, leaving no key", function()
        fill_every_key()
        local old = { name = "b", period = "2026-12-25" }
        must(lb:set_time(CHRISTMAS + DAY))
        write(lb, "b", "p", 1)
        assert.equal(2, must(lb:count(old)))
        must(lb:set_time(CHRISTMAS + 2 * DAY))
        assert.same({ 0, {} }, { must(lb:count(old)), must(lb:list_scopes(old)) })
        fails("period_closed", "expired", lb:set_entry(old, "p", { score = 0 }))
        write(lb, "b", "p", 1)
        support.eventually(function() return #raw(server, "KEYS", "*2026-12-25*") == 0 end)
        assert.same({ "2026-12-26", "2026-12-27" }, must(lb:list_periods("b")))
      end)
    end)
  end

  it("do not lose a live period to a write from a clock that ran ahead", function()
    must(lb:create_board("b", { period = { every = "day", keep = 0 } }))
    local ahead = support.open(server.config)
    must(ahead:set_time(CHRISTMAS + 7 * 3600 - 600))
    for _, writer in ipairs({ ahead, lb, ahead }) do
      write(writer, "b", "p", 1)
    end
    assert.near(7 * 3600, raw(server, "TTL", raw(server, "KEYS", "*ranks*")[1]), 120)
  end)

  it("are not deleted by a read from a clock that ran ahead", function()
    must(lb:create_board("b", { period = { every = "day", keep = 0 } }))
    write(lb, "b", "p", 1)
    must(lb:set_time(CHRISTMAS + 3 * DAY))
    assert.same({}, must(lb:list_periods("b")))
    must(lb:set_time(CHRISTMAS))
    assert.equal(1, must(lb:count("b")))
  end)

  it("are not deleted by a write that was made before the clock ran ahead", function()
    must(lb:create_board("b", { period = { every = "day", keep = 0 } }))
    local round_trips = must(lb:stats()).round_trips
    server:pause()
    must(lb.async:set_entry("b", "p", { score = 1 }))
    support.eventually(function() return must(lb:stats()).round_trips > round_trips end)
    must(lb:set_time(CHRISTMAS + 3 * DAY))
    server:resume()
    -- This waits behind the write, and behind the tidying that follows its answer.
    must(must(lb.async:count("b")):wait())
    must(lb:set_time(CHRISTMAS))
    assert.equal(1, must(lb:count("b")))
  end)

  it("keep a listing in its period across a reset", function()
    must(lb:create_board("b", { period = "day" }))
    support.fill(lb, "b", 3)
    local cursor = must(lb:page("b", { limit = 2 })).next
    must(lb:set_time(CHRISTMAS + DAY))
    assert.equal("p1", must(lb:page("b", { cursor = cursor })).entries[1].player_id)
  end)

  it("go by the real clock again after set_time(nil)", function()
    must(lb:create_board("b", { period = "year" }))
    must(lb:set_time(0))
    assert.equal("1970", must(lb:get_period("b")).id)
    must(lb:set_time(nil))
    assert.equal(os.date("!%Y"), must(lb:get_period("b")).id)
  end)
end)
