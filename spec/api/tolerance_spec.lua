local support = require("spec.support")

local fails, must = support.fails, support.must
local PLAYERS = 200000

local SCORES = {
  even = function(random) return random(1, 1e9) end,
  ["heavy-tailed"] = function(random) return math.floor(1e9 / random(1, 1e6)) end,
  ["mostly tied"] = function(random) return random(1, 10) > 1 and 0 or random(1, 3) end,
}
local IDS = {
  sequential = function(_, n) return 100000 + n end,
  random = function(random, n) return ("%x-%x"):format(random(1, 1e9), n) end,
}

describe("a rank with a tolerance", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  -- Returns the players, best first.
  local function fill(random, score_of, id_of)
    local players = {}
    for first = 1, PLAYERS, 5000 do
      local rows = {}
      for n = first, first + 4999 do
        rows[#rows + 1] = { player_id = id_of(random, n), fields = { score = score_of(random) } }
      end
      must(lb:set_entries("b", rows))
    end
    local page = {}
    repeat
      page = must(lb:page("b", { limit = 10000, cursor = page.next }))
      for _, entry in ipairs(page.entries) do
        players[#players + 1] = { id = entry.player_id, rank = entry.rank }
      end
    until not page.next
    return players
  end

  for seed, case in ipairs({
    { "even", "sequential", 2, "ordinal" },
    { "even", "random", 1024, "ordinal" },
    { "heavy-tailed", "sequential", 128, "ordinal" },
    { "heavy-tailed", "random", 7, "competition" },
    { "mostly tied", "sequential", 16, "ordinal" },
    { "mostly tied", "random", 100, "ordinal" },
  }) do
    local title = ("is within it at every depth, with %s scores, %s ids and %d shards #long"):format(
      support.unpack(case)
    )
    it(title, function()
      local random = support.random(seed)
      must(lb:create_board("b", { shards = case[3], ranking = case[4] }))
      local players, inexact = fill(random, SCORES[case[1]], IDS[case[2]]), 0
      for _, tolerance in ipairs({ 0.01, 0.05 }) do
        for _, depth in ipairs({ { 1, 1000 }, { 1000, 10000 }, { 10000, 100000 }, { 100000, PLAYERS } }) do
          local misses = 0
          for _ = 1, 200 do
            local player = players[random(depth[1], depth[2])]
            local off_by = math.abs(must(lb:get_rank("b", player.id, { tolerance = tolerance })) - player.rank)
            misses, inexact = misses + (off_by > tolerance * player.rank and 1 or 0), inexact + math.min(off_by, 1)
            assert.is_true(off_by == 0 or player.rank > 1000)
          end
          assert.is_true(misses <= 2, ("%d misses at %g from rank %d on"):format(misses, tolerance, depth[1]))
        end
      end
      assert.is_true(inexact > 100)

      local misses = 0
      for _ = 1, 200 do
        local id = players[random(1, PLAYERS)].id
        local exact = must(lb:percentile("b", id))
        local off_by = math.abs(must(lb:percentile("b", id, { tolerance = 0.05 })) - exact)
        misses = misses + (off_by > 0.05 * (100 - exact) and 1 or 0)
      end
      assert.is_true(misses <= 2)
      local last, loosely = players[PLAYERS].id, { tolerance = 0.3 }
      assert.is_true(support.round_trips(lb, function() must(lb:get_rank("b", last, loosely)) end) <= 2)
      for at = PLAYERS, PLAYERS - 4000, -20 do
        assert.is_true(must(lb:get_rank("b", players[at].id, loosely)) <= PLAYERS)
      end
    end)
  end

  it("is within it where scopes are picked by the hash that picks shards, also after most players have left", function()
    -- The players of one shard in four are those with the same CRC-32 modulo 4.
    must(lb:create_board("all", { shards = 4 }))
    support.fill(lb, "all", 40000)
    local ids, rows = support.raw(server, "HKEYS", support.raw(server, "KEYS", "*:positions:*")[1]), {}
    for at, id in ipairs(ids) do
      rows[at] = { player_id = id, fields = { score = -at } }
    end
    local board, loosely = { name = "b", scope = 1 }, { tolerance = 0.1 }
    must(lb:create_board("b", { shards = 16 }))
    must(lb:set_entries(board, { support.unpack(rows, 1, 5000) }))
    must(lb:set_entries(board, { support.unpack(rows, 5001) }))
    local function check(count)
      for rank = 100, count, 100 do
        local found = must(lb:get_rank(board, ids[rank], loosely))
        assert.is_true(math.abs(found - rank) <= rank / 10 and found <= count, rank .. " was given as " .. found)
      end
    end
    check(#ids)
    assert.equal(1, support.round_trips(lb, function() must(lb:get_rank(board, ids[9000], loosely)) end))
    for at = 4001, #ids do
      must(lb.async:remove_entry(board, ids[at]))
    end
    must(lb:flush())
    check(4000)
  end)

  it("is exact on a small, an unsharded and a capped board", function()
    for name, definition in pairs({ small = { shards = 4 }, plain = {}, capped = { shards = 4, max_entries = 30 } }) do
      must(lb:create_board(name, definition))
      support.fill(lb, name, 50)
      for _, id in ipairs({ "p50", "p30", "p1", "nobody" }) do
        assert.same({ lb:get_rank(name, id) }, { lb:get_rank(name, id, { tolerance = 0.9 }) })
        assert.same({ lb:percentile(name, id) }, { lb:percentile(name, id, { tolerance = 0 }) })
      end
    end
  end)

  it("must be a fraction", function()
    for _, tolerance in ipairs({ 5, 1, -0.1, 0 / 0, "5%", {} }) do
      fails("invalid_args", "such as 0.05", lb:get_rank("b", "p", { tolerance = tolerance }))
      fails("invalid_args", "such as 0.05", lb:percentile("b", "p", { tolerance = tolerance }))
    end
  end)
end)
