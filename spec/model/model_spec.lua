local arena_run = require("spec.support.arena_run")
local debts_run = require("spec.support.debts_run")
local event_rules = require("spec.support.event_rules")
local league_run = require("spec.support.league_run")
local model_run = require("spec.support.model_run")
local support = require("spec.support")
local teams_run = require("spec.support.teams_run")

-- MODEL_SEEDS=500 runs a longer search.
local SEEDS = tonumber(os.getenv("MODEL_SEEDS")) or 30

describe("a random board under random calls answers as a sorted list would", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  for seed = 1, SEEDS do
    it("with seed " .. seed, function() model_run(lb, seed, 150) end)
  end
  for seed = 1, SEEDS do
    -- Even seeds give the sums a start, bounds and a carry.
    local fixed = { operator = "add", period = "week", tiebreak = seed % 2 == 0 and "player_id" or nil }
    it("with ratings, with seed " .. seed, function() model_run(lb, 3000 + 2 * seed, 150, fixed) end)
  end
  for seed = 1, math.ceil(SEEDS / 4) do
    it("in 7 shards, with seed " .. seed, function() model_run(lb, 1000 + seed, 120, { shards = 7 }) end)
  end
  for seed = 1, math.ceil(SEEDS / 10) do
    it("in 128 shards, with seed " .. seed, function() model_run(lb, 2000 + seed, 80, { shards = 128 }) end)
  end
  for kind, fixed in pairs({ ["one shard"] = {}, ["5 shards"] = { shards = 5 }, ["a ladder"] = { ladder = true } }) do
    for seed = 1, math.ceil(SEEDS / (next(fixed) and 5 or 2)) do
      it(
        ("with snapshots and bands on %s, with seed %d"):format(kind, seed),
        function() arena_run(lb, seed, 150, fixed) end
      )
    end
  end
  for kind, play in pairs({
    ["one shard"] = function(seed) arena_run(lb, seed, 180, {}, event_rules) end,
    ["3 shards"] = function(seed) arena_run(lb, seed, 150, { shards = 3 }, event_rules) end,
    ["a ladder"] = function(seed) arena_run(lb, seed, 100, { ladder = true }, event_rules) end,
    ["teams"] = function(seed) teams_run(lb, seed, 150, event_rules) end,
    ["a league"] = function(seed) league_run(lb, seed, 200, { shards = seed % 2 + 1 }, event_rules) end,
  }) do
    for seed = 1, math.ceil(SEEDS / (kind == "one shard" and 2 or 6)) do
      it(("with an event's rules on %s, with seed %d"):format(kind, seed), function() play(4000 + seed) end)
    end
  end
  for seed = 1, math.ceil(SEEDS / 2) do
    it("with teams, with seed " .. seed, function() teams_run(lb, seed, 150) end)
    it(
      "with a league, with seed " .. seed,
      function() league_run(lb, seed, 200, { shards = seed % 3 == 0 and 3 or nil }) end
    )
  end
end)

describe("each player who is owed is delivered under one grant id of their own, through the life of", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  for kind, rules in pairs({
    ["a board"] = {},
    ["teams"] = { teams = true },
    ["a league"] = { league = { tiers = { "low", "high" }, size = 3, promote = 1, demote = 1 } },
  }) do
    for seed = 1, math.ceil(SEEDS / 6) do
      it(("%s, with seed %d"):format(kind, seed), function() debts_run(lb, seed, 100, rules) end)
    end
  end
end)
