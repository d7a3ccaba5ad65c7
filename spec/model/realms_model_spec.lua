local merge_run = require("spec.support.merge_run")
local realms_run = require("spec.support.realms_run")
local sources_run = require("spec.support.sources_run")
local support = require("spec.support")

local SEEDS = tonumber(os.getenv("MODEL_SEEDS")) or 30

support.on_each_deployment("under random calls", function(world)
  -- Each deployment has seeds of its own.
  local function seed(n) return n + 1000 * #world.servers end

  for n = 1, math.ceil(SEEDS / 3) do
    it(
      "each realm changes and shows only its own boards, run " .. n,
      function() realms_run(world.lb, world.servers, seed(n), 40) end
    )
    it(
      "several sources with teams read as one sorted list, run " .. n,
      function() sources_run(world.lb, seed(n), 100, true) end
    )
  end
  for n = 1, math.ceil(SEEDS / 2) do
    it("merged realms are as one that was never apart, run " .. n, function() merge_run(world.lb, seed(n)) end)
    it("several sources read as one sorted list, run " .. n, function() sources_run(world.lb, seed(n), 200) end)
  end
end)
