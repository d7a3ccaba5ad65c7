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
    fails("period_closed", "2026-W52", lb:set_entry({ name = "b", period = "previous" }, "late", {}))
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

  it("starts a ranking again when the board is rebuilt under it, but not one that is paid", function()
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
      calls[scope] = { "set_entry", { name = "b", scope = scope }, "p", {} }
    end
    must(lb:batch(calls))
    assert.equal(1, support.round_trips(lb, function() assert.equal(0, must(lb:settle("b", record))) end))
    must(lb:set_time(MONDAY + WEEK + 60))
    assert.equal(2000, must(lb:settle("b", record)))
    assert.equal(1, support.round_trips(lb, function() assert.equal(0, must(lb:settle("b", record))) end))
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
        must(lb:set_time(given.now))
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
          must(lb:set_time(given.now))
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
