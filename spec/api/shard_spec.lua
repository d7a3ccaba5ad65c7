local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, ids, raw, write = support.fails, support.must, support.ids, support.raw, support.write

describe("large boards", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  describe("in shards", function()
    it("put a player in the shard of their id's CRC-32", function()
      must(lb:create_board("b", { shards = 1000 }))
      write(lb, "b", "123456789", 1)
      assert.matches(":" .. 3421780262 % 1000 .. ":ranks:total:$", raw(server, "KEYS", "*ranks*")[1])
    end)

    for _, shards in ipairs({ 2, 7, 128 }) do
      it("read at any depth as one board does, with " .. shards, function()
        for name, count in pairs({ one = 1, many = shards }) do
          must(
            lb:create_board(name, { shards = count, ranking = "competition", sort = shards == 7 and "asc" or "desc" })
          )
          support.fill(lb, name, 12000, function(n) return n % 3 == 0 and 5 or n * 7919 % 1000 end)
        end
        local random = support.random(shards)
        for _ = 1, 25 do
          local first, id = random(1, 12050), "p" .. random(1, 12000)
          for _, call in ipairs({
            { "range", first, first + random(0, 150) },
            { "around", id, 31 },
            { "get_entry", id },
          }) do
            assert.same(must(lb[call[1]]("one", call[2], call[3])), must(lb[call[1]]("many", call[2], call[3])))
          end
        end
        assert.equal(table.concat(ids(lb:top_n("one", 10000)), " "), table.concat(ids(lb:top_n("many", 10000)), " "))
      end)
    end

    it("find the top and any depth when one shard holds all the leaders", function()
      must(lb:create_board("b", { shards = 8 }))
      support.fill(lb, "b", 6000)
      local favoured = raw(server, "HKEYS", raw(server, "KEYS", "*:3:positions*")[1])
      for place, id in ipairs(favoured) do
        write(lb, "b", id, 1000000 - place)
      end
      assert.same({ support.unpack(favoured, 1, 100) }, ids(lb:top_n("b", 100)))
      assert.same({ support.unpack(favoured, 601, 610) }, ids(lb:range("b", 601, 610)))
    end)
  end)

  for layout, definition in pairs(support.layouts) do
    describe("with a cap, " .. layout, function()
      before_each(function()
        must(lb:create_board("b", support.merged(definition, { max_entries = 10 })))
        for n = 1, 400 do
          must(lb:set_entry("b", "p" .. n, { score = n }, { data = n }))
        end
      end)

      it("rank only the best, store the spares, and refill from them", function()
        assert.same(
          { 10, 10, 0 },
          { must(lb:count("b")), must(lb:get_rank("b", "p391")), must(lb:get_rank("b", "p390")) }
        )
        for _, key in ipairs(raw(server, "KEYS", "*:data:*")) do
          assert.equal(25, raw(server, "HLEN", key))
        end
        for n = 386, 400 do
          must(lb:remove_entry("b", "p" .. n))
        end
        assert.same(
          { 385, 376, 10 },
          { support.score(lb, "b", "p385"), support.score(lb, "b", "p376"), #must(lb:top_n("b", 50)) }
        )
      end)

      it("refuse add in every form", function()
        fails("unsupported", "max_entries", lb:set_entry("b", "p", { score = 1 }, { operator = "add" }))
        fails("unsupported", "max_entries", lb:create_board("c", { max_entries = 5, operator = "add" }))
        fails(
          "unsupported",
          "max_entries",
          lb:create_board("c", { max_entries = 5, fields = { { name = "a", operator = "add" } } })
        )
        write(lb, "from", "p", 1)
        fails("unsupported", "max_entries", lb:merge_boards("from", "b", { operator = "add" }))
      end)

      it("estimate the rest, never worse for a better score", function()
        assert.same({ rank = 3, exact = true }, must(lb:estimate_rank("b", "p398", { score = 0 }, 5000)))
        local worst = 5000
        for score = -50, 450, 25 do
          local guess = must(lb:estimate_rank("b", "stranger", { score = score }, 5000))
          assert.is_true(not guess.exact and guess.rank <= worst and guess.rank > 10)
          worst = guess.rank
        end
        assert.equal(11, worst)
      end)
    end)
  end

  it("estimate on an ascending board too", function()
    must(lb:create_board("b", { sort = "asc", max_entries = 2 }))
    write(lb, "b", "a", 50, "b", 60)
    local function guess(score) return must(lb:estimate_rank("b", "x", { score = score }, 1003)).rank end
    assert.same({ 3, 503, 1003 }, { guess(60), guess(120), guess(1e300) })
  end)

  describe("with a cached top", function()
    local CACHED = { cached = true }
    before_each(function()
      must(lb:set_time(1798218000))
      must(lb:create_board("b", { cache_ms = 60000, shards = 4, period = "day" }))
      support.fill(lb, "b", 300)
      must(lb:top_n("b", 10, CACHED))
      write(lb, "b", "new", 999)
    end)

    it("answer without a round trip until it is cache_ms old", function()
      assert.equal(
        0,
        support.round_trips(lb, function()
          assert.same({ "p300", "p299" }, ids(lb:top_n("b", 2, CACHED)))
          assert.equal(100, must(lb:get_rank("b", "p201", CACHED)))
        end)
      )
      assert.same({ "new" }, ids(lb:top_n("b", 1)))
      assert.equal(301, must(lb:get_rank("b", "p1", CACHED)))
      must(lb:set_time(1798218000 + 3600))
      assert.same({ "new" }, ids(lb:top_n("b", 1, CACHED)))
    end)

    it("fetch more when asked for more, and keep rankings apart", function()
      assert.equal(200, #must(lb:top_n("b", 200, CACHED)))
      assert.same({}, must(lb:top_n({ name = "b", scope = 1 }, 5, CACHED)))
      assert.same({}, must(lb:top_n({ name = "b", period = "previous" }, 5, CACHED)))
    end)

    it("drop it when this process moderates or clears the board", function()
      must(lb:erase_player("p300"))
      assert.same({ "new", "p299" }, ids(lb:top_n("b", 2, CACHED)))
      must(lb:clear_board("b"))
      assert.same({}, ids(lb:top_n("b", 2, CACHED)))
    end)

    it("evict rather than grow", function()
      local rows = {}
      for n = 1, 100 do
        rows[n] = { player_id = n, fields = { score = 0 }, data = ("x"):rep(16000) }
      end
      for scope = 1, 4 do
        must(lb:set_entries({ name = "b", scope = scope }, rows))
      end
      for _ = 1, 2 do
        assert.is_true(support.round_trips(lb, function()
          for scope = 1, 4 do
            must(lb:top_n({ name = "b", scope = scope }, 1, CACHED))
          end
        end) > 0)
      end
    end)

    it("share one refresh even when it is too large to keep", function()
      local rows, threads = {}, {}
      for n = 1, 300 do
        rows[n] = { player_id = n, fields = { score = 0 }, data = ("x"):rep(16000) }
      end
      must(lb:set_entries("large", rows))
      local plain = require("shield.leaderboard.redis")(server.config)
      local yielding = plain:yielding(coroutine.yield)
      must(plain:count("large"))
      server:pause()
      for n = 1, 5 do
        threads[n] = coroutine.wrap(function() return #must(yielding:top_n("large", 300, CACHED)) end)
        threads[n]()
      end
      support.sleep(0.2)
      server:resume()
      for _, resume in ipairs(threads) do
        support.eventually(resume)
      end
      assert.equal(1, must(plain:stats()).cache_refreshes)
    end)

    it(
      "refresh once for many threads #processes",
      function()
        assert.equal(
          "1 15",
          process.run(
            [[
        must(lb:set_time(1798218000))
        must(lb:top_n("b", 10, { cached = true }))
        must(lb:set_time(1798218000 + 3600))
        require("spec.support.raw")(given.server, "CLIENT", "PAUSE", 300)
        assert(require("spec_system").in_states(16, 1, ([=[
          local lb = require("shield.leaderboard.redis")({ port = %d, testing = true })
          assert(#select(2, lb:top_n("b", 10, { cached = true })) == 10)]=]):format(given.config.port)) == 0)
        local stats = must(lb:stats())
        io.write(stats.cache_refreshes - 1, " ", stats.cache_hits)
      ]],
            { config = server.config, server = { host = server.host, port = server.port } }
          )
        )
      end
    )
  end)
end)
