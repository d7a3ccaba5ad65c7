local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, write = support.fails, support.must, support.write
-- Monday 2026-12-21T00:00:00Z, the start of 2026-W52.
local MONDAY, WEEK = 1797811200, 7 * 86400

describe("settle", function()
  local lb, server, pages
  support.with_redis(function(...)
    lb, server = ...
    pages = {}
    must(lb:set_time(MONDAY))
    must(lb:create_board("b", { period = "week" }))
  end)

  local function record(entries, about)
    local page = { about.id .. (about.scope and "/" .. about.scope or "") }
    for _, entry in ipairs(entries) do
      page[#page + 1] = entry.player_id .. "=" .. entry.rank
    end
    pages[#pages + 1] = table.concat(page, " ")
  end

  local function end_week(players)
    support.fill(lb, "b", players)
    must(lb:set_time(MONDAY + WEEK + 60))
  end

  it("pays each ranking once, oldest first, after the delay, and closes it", function()
    write(lb, { name = "b", scope = 7 }, "g", 1)
    write(lb, { name = "b", period = "previous" }, "old", 1)
    support.fill(lb, "b", 3)
    must(lb:set_time(MONDAY + WEEK))
    write(lb, "b", "next", 1)
    assert.equal(1, must(lb:settle("b", record, { delay_s = 3600 })))
    assert.equal(2, must(lb:settle("b", record, { delay_s = 0, page_size = 2 })))
    assert.equal(0, must(lb:settle("b", record, { delay_s = 0 })))
    assert.same({ "2026-W51 old=1", "2026-W52 p3=1 p2=2", "2026-W52 p1=3", "2026-W52/7 g=1" }, pages)
    fails("period_closed", "2026-W52", lb:set_entry({ name = "b", period = "previous" }, "late", { score = 0 }))
  end)

  it("describes the ranking, and gives grant ids that never change", function()
    must(lb:set_entry({ name = "b", scope = 7 }, "p", { score = 5 }, { data = "Ann" }))
    must(lb:close_board("b"))
    must(lb:settle("b", function(...) pages = { ... } end))
    assert.same({
      {
        {
          player_id = "p",
          rank = 1,
          fields = { score = 5 },
          data = "Ann",
          grant_id = "da8e4d1ec017c9a171934183f6f039da",
        },
      },
      { id = "2026-W52", starts_at = MONDAY, ends_at = MONDAY + WEEK, scope = "7", count = 1 },
    }, pages)
  end)

  it("pays everyone who shares a rank within top", function()
    must(lb:create_board("event", { ranking = "competition" }))
    write(lb, "event", "a", 9, "b", 5, "c", 5, "d", 5, "e", 1)
    assert.equal(0, must(lb:settle("event", record)))
    must(lb:close_board("event"))
    assert.equal(1, must(lb:settle("event", record, { top = 2, page_size = 2 })))
    assert.same({ "total a=1 d=2", "total c=2 b=2" }, pages)
  end)

  it("repeats only the page whose handler raised or refused", function()
    end_week(4)
    local calls = 0
    local function flaky(...)
      calls = calls + 1
      if calls == 2 then error("mail is down") end
      if calls == 3 then return false, "still down" end
      if calls == 4 then return nil, { message = "down again" } end
      record(...)
    end
    fails("handler_failed", "mail is down", lb:settle("b", flaky, { page_size = 2 }))
    fails("handler_failed", "still down", lb:settle("b", flaky, { page_size = 2 }))
    fails("handler_failed", "down again", lb:settle("b", flaky, { page_size = 2 }))
    assert.equal(1, must(lb:settle("b", flaky, { page_size = 2 })))
    assert.same({ "2026-W52 p4=1 p3=2", "2026-W52 p2=3 p1=4" }, pages)
  end)

  it("skips no one and gives no rank twice when a paid player is banned", function()
    end_week(5)
    must(lb:settle("b", function(entries, about)
      record(entries, about)
      must(lb:ban_player("b", entries[#entries].player_id))
    end, { page_size = 2 }))
    assert.same({ "2026-W52 p5=1 p4=2", "2026-W52 p3=3 p2=4", "2026-W52 p1=5" }, pages)
  end)

  it("pays as many as a cap ranks, whoever is banned or unbanned meanwhile", function()
    for method, expected in pairs({
      ban_player = { "total p6=1 p5=2", "total p4=3 p3=4" },
      unban_player = { "total p5=1 p4=2", "total p3=3 p2=4" },
    }) do
      pages = {}
      must(lb:create_board(method, { max_entries = 4 }))
      support.fill(lb, method, 6)
      if method == "unban_player" then must(lb:ban_player(method, "p6")) end
      must(lb:close_board(method))
      must(lb:settle(method, function(...)
        record(...)
        must(lb[method](lb, method, "p6"))
      end, { page_size = 2 }))
      assert.same(expected, pages)
    end
  end)

  it("lets the handler yield, holds the ranking meanwhile, and loses it after the lease", function()
    end_week(3)
    local plain = require("shield.leaderboard.redis")(server.config)
    must(plain:set_time(MONDAY + WEEK + 60))
    local function start(lease_ms)
      local slow = coroutine.wrap(function()
        return plain:settle(
          "b",
          function(entries) return coroutine.yield(#entries) end,
          { page_size = 2, lease_ms = lease_ms }
        )
      end)
      assert.equal(2, slow())
      return slow
    end
    local holder = start(600000)
    assert.equal(0, must(lb:settle("b", record)))
    fails("handler_failed", "false", holder(false))
    local overtaken = start(1)
    support.eventually(function() return must(lb:settle("b", record)) == 1 end)
    assert.same({ true, 0 }, { overtaken() })
    assert.same({ "2026-W52 p3=1 p2=2 p1=3" }, pages)
  end)

  it("repeats a page when the board is rebuilt under it, but not a ranking that is paid", function()
    write(lb, { name = "b", scope = "z" }, "a", 2, "b", 1)
    end_week(1)
    assert.equal(
      2,
      must(lb:settle("b", function(...)
        record(...)
        if #pages == 2 then must(lb:alter_board("b", { period = "week", shards = 3 })) end
      end, { page_size = 1 }))
    )
    assert.same({ "2026-W52 p1=1", "2026-W52/z a=1", "2026-W52/z a=1", "2026-W52/z b=2" }, pages)
  end)

  it("is one round trip while nothing is due, however many scopes there are", function()
    local calls = {}
    for scope = 1, 2000 do
      calls[scope] = { "set_entry", { name = "b", scope = scope }, "p", { score = 0 } }
    end
    must(lb:batch(calls))
    must(lb:settle("b", record))
    assert.equal(1, support.round_trips(lb, function() assert.equal(0, must(lb:settle("b", record))) end))
    must(lb:set_time(MONDAY + WEEK + 60))
    assert.equal(2000, must(lb:settle("b", record)))
    assert.equal(1, support.round_trips(lb, function() assert.equal(0, must(lb:settle("b", record))) end))
  end)

  it("shares round trips among scopes, and fixes no ranks of those that it has only read ahead", function()
    for scope = 1, 200 do
      write(lb, { name = "b", scope = 1000 + scope }, "cheat", 2, "fair", 1)
    end
    must(lb:set_time(MONDAY + WEEK + 60))
    local seen = 0
    local function fail_from_the_hundredth()
      seen = seen + 1
      return seen < 100
    end
    local function pay() fails("handler_failed", "scope", lb:settle("b", fail_from_the_hundredth)) end
    assert.is_true(support.round_trips(lb, pay) < 300)
    must(lb:ban_player("b", "cheat"))
    local ranks = { 0, 0 }
    must(lb:settle("b", function(entries) ranks[entries[1].rank] = ranks[entries[1].rank] + 1 end))
    -- Only the five that the handler has seen keep their ranks.
    assert.same({ 96, 5 }, ranks)
  end)

  it("drops what it has read ahead when its handler changes that", function()
    for scope = 101, 120 do
      write(lb, { name = "b", scope = scope }, "pardoned", 2, "fair", 1)
    end
    must(lb:ban_player("b", "pardoned"))
    must(lb:set_time(MONDAY + WEEK + 60))
    must(lb:settle("b", function(entries, about)
      record(entries, about)
      if #pages == 9 then must(lb:unban_player("b", "pardoned")) end
    end))
    assert.equal("2026-W52/110 pardoned=1 fair=2", pages[10])
  end)

  it("holds no other scope while it pays one of many pages", function()
    local other = support.open(server.config)
    for scope = 101, 120 do
      support.fill(lb, { name = "b", scope = scope }, scope == 111 and 3 or 1)
    end
    must(lb:set_time(MONDAY + WEEK + 60))
    must(other:set_time(MONDAY + WEEK + 60))
    local paid_by_other
    must(lb:settle("b", function(entries)
      if entries[1].rank == 3 then paid_by_other = must(other:settle("b", record)) end
    end, { page_size = 2 }))
    assert.equal(9, paid_by_other)
    assert.is_nil(table.concat(pages):find("/10"))
  end)

  describe("when a page repeats", function()
    local function pay_then_raise(...)
      record(...)
      error("the receipt was lost")
    end
    local repeats = {
      ["after its handler raised"] = function() end,
      ["after a rebuild"] = function()
        local definition = { period = "week", shards = 3, tiebreak = "latest" }
        must(lb:alter_board("b", definition))
      end,
    }

    for when, meanwhile in pairs(repeats) do
      it("gives it the ranks that it first had, " .. when, function()
        end_week(6)
        fails("handler_failed", "receipt", lb:settle("b", pay_then_raise, { top = 3 }))
        must(lb:ban_player("b", "p6"))
        meanwhile()
        assert.equal(1, must(lb:settle("b", record, { top = 3 })))
        assert.same({ "2026-W52 p6=1 p5=2 p4=3", "2026-W52 p5=2 p4=3" }, pages)
      end)

      it("goes on from the pages before it, " .. when, function()
        end_week(6)
        local function fail_second(...) return (#pages == 1 and pay_then_raise or record)(...) end
        fails("handler_failed", "receipt", lb:settle("b", fail_second, { top = 5, page_size = 2 }))
        for _, id in ipairs({ "p6", "p4" }) do
          must(lb:ban_player("b", id))
        end
        meanwhile()
        assert.equal(1, must(lb:settle("b", record, { top = 5, page_size = 1 })))
        assert.same({ "2026-W52 p6=1 p5=2", "2026-W52 p4=3 p3=4", "2026-W52 p3=4", "2026-W52 p2=5" }, pages)
      end)
    end

    it("gives it the ranks that it first had, after its server lost the lease", function()
      end_week(6)
      local other = support.open(server.config)
      must(other:set_time(MONDAY + WEEK + 60))
      must(lb:settle("b", function(...)
        record(...)
        must(other:ban_player("b", "p6"))
        support.eventually(function() return must(other:settle("b", record, { top = 3 })) == 1 end)
      end, { top = 3, lease_ms = 1 }))
      assert.same({ "2026-W52 p6=1 p5=2 p4=3", "2026-W52 p5=2 p4=3" }, pages)
    end)

    it("lets a rebuild reorder the entries only if that page is the last", function()
      end_week(4)
      local reversed = { period = "week", sort = "asc" }
      fails("handler_failed", "receipt", lb:settle("b", pay_then_raise, { top = 3, page_size = 2 }))
      fails("board_busy", { "2026-W52", "reorder" }, lb:alter_board("b", reversed))
      fails("handler_failed", "receipt", lb:settle("b", pay_then_raise, { top = 3 }))
      must(lb:alter_board("b", reversed))
      assert.equal(1, must(lb:settle("b", record, { top = 3 })))
      assert.same({ "2026-W52 p4=1 p3=2", "2026-W52 p4=1 p3=2 p2=3", "2026-W52 p4=1 p3=2 p2=3" }, pages)
    end)

    it("repeats only the last, if Redis refused to finish the ranking #processes", function()
      support.fill(lb, "event", 5)
      must(lb:close_board("event"))
      local path = process.write_file("")
      finally(function() os.remove(path) end)
      local call = [[lb:settle("event", function(entries)
        require("spec.support.process").write_file(entries[#entries].player_id, given.path)
      end, { page_size = 2 })]]
      local payout = require("spec.support.stepped")(call, { config = server.config, path = path })
      payout:run_until(function() return process.read_file(path) == "p1" end)
      support.raw(server, "CONFIG", "SET", "maxmemory", 1)
      payout:run_to(payout.sent + 1)
      support.raw(server, "CONFIG", "SET", "maxmemory", 0)
      fails("lb_query_failed", "OOM", payout:finish())
      assert.equal(1, must(lb:settle("event", record)))
      assert.same({ "total p1=5" }, pages)
    end)
  end)

  describe("when some rankings keep failing", function()
    local DAY = 86400

    local function write_scopes(name, count)
      for first = 1, count, 10000 do
        local calls = {}
        for scope = first, math.min(first + 9999, count) do
          calls[#calls + 1] = { "set_entry", { name = name, scope = scope }, scope, { score = 0 } }
        end
        must(lb:batch(calls))
      end
    end

    for _, case in ipairs({ { refused = 1, shards = 1 }, { refused = 30, shards = 3 } }) do
      it(("pays all the others in time, with %d of 100 guilds refused"):format(case.refused), function()
        must(lb:create_board("guilds", { period = { every = "day", keep = 2 }, shards = case.shards }))
        local paid, count, last_error = {}, 0, nil
        local function pay(_, about)
          if tonumber(about.scope) <= case.refused then return false, "no such guild" end
          assert((paid[about.scope] or "") < about.id)
          paid[about.scope], count = about.id, count + 1
        end
        for day = 0, 5 do
          must(lb:set_time(MONDAY + day * DAY + 60))
          write_scopes("guilds", 100)
          for _ = 1, day > 0 and math.ceil(case.refused / 4) or 0 do
            last_error = fails("handler_failed", { "no such guild", "scope" }, lb:settle("guilds", pay))
            assert.is_true(#last_error.rankings <= case.refused)
          end
        end
        assert.equal(5 * (100 - case.refused), count)
        if case.refused > 1 then return end
        local failure = { id = "2026-12-21", scope = "1", message = "handler returned false: no such guild" }
        assert.same({ failure }, last_error.rankings)
      end)
    end

    it("gives up after five in a row, and pays a scope's periods in order once it can", function()
      write_scopes("b", 20)
      must(lb:set_time(MONDAY + WEEK))
      write(lb, { name = "b", scope = 1 }, "later", 1)
      must(lb:set_time(MONDAY + 2 * WEEK + 60))
      assert.equal(5, #fails("handler_failed", "4 more", lb:settle("b", function() return false end)).rankings)
      assert.equal(21, must(lb:settle("b", record)))
      assert.equal("2026-W53/1 later=1", pages[21])
    end)

    it("reaches the one that is unpaid among many in a few round trips", function()
      write_scopes("b", 5000)
      must(lb:set_time(MONDAY + WEEK + 60))
      fails("handler_failed", '"777"', lb:settle("b", function(_, about) return about.scope ~= "777" end))
      assert.is_true(support.round_trips(lb, function() assert.equal(1, must(lb:settle("b", record))) end) < 25)
      assert.same({ "2026-W52/777 777=1" }, pages)
    end)
  end)

  describe("by several servers #processes", function()
    it("catches up on two missed weeks, each once and in order", function()
      for week = 0, 1 do
        support.fill(lb, { name = "b", at = MONDAY + week * WEEK }, 200)
      end
      process.finish_all(
        process.start_many(
          2,
          [[
        must(lb:settle("b", function(_, about)
          require("spec.support.raw")(given.server, "RPUSH", "log", about.id)
        end, { page_size = 20 }))]],
          { config = server.config, now = MONDAY + 2 * WEEK + 60, server = { host = server.host, port = server.port } }
        )
      )
      assert.equal(
        ("2026-W52"):rep(10) .. ("2026-W53"):rep(10),
        table.concat(support.raw(server, "LRANGE", "log", 0, -1))
      )
    end)

    for _, shards in ipairs({ 1, 7 }) do
      it(("pays everyone once in %d shards, through deaths, bans and late writes"):format(shards), function()
        must(lb:create_board("b", { period = "week", shards = shards }))
        local rankings = { { name = "b", period = "2026-W52" }, { name = "b", period = "2026-W52", scope = 1 } }
        for _, ranking in ipairs(rankings) do
          support.fill(lb, ranking, 500, function(n) return n % 50 end)
        end
        local payout = [[
          local pages = 0
          repeat
            must(lb:settle("b", function(entries, about)
              pages = pages + 1
              for index, entry in ipairs(entries) do
                if given.dies and pages == given.worker and index == 10 then die() end
                local who = (about.scope or "") .. entry.player_id
                must(lb:set_entry("paid", who, { score = 1 }, { operator = "add", request_id = entry.grant_id }))
              end
            end, { page_size = 25, lease_ms = 200 }))
          until not given.dies and #require("spec.support.raw")(given.server, "KEYS", "*settlement*") == 0]]
        local given = {
          config = server.config,
          now = MONDAY + WEEK + 60,
          dies = true,
          server = { host = server.host, port = server.port },
        }
        local doomed = process.start_many(3, payout, given)
        local late = 0
        while late < 5000 and lb:set_entry(rankings[1], "late" .. late, { score = 25 }) do
          late = late + 1
        end
        must(lb:ban_player("b", "p50"))
        for _, one in ipairs(doomed) do
          assert.equal(137, select(2, one:wait()))
        end
        must(lb:ban_player("b", "p49"))
        process.finish_all(process.start_many(3, payout, support.merged(given, { dies = false })))
        assert.equal(498 + late, must(lb:count(rankings[1])))
        for index, ranking in ipairs(rankings) do
          for _, id in ipairs(support.ids(lb:top_n(ranking, 10000))) do
            assert.equal(1, support.score(lb, "paid", (index == 2 and "1" or "") .. id), id)
          end
        end
        assert.equal(0, must(lb:count("paid", { min = 2 })))
      end)
    end
  end)
end)
