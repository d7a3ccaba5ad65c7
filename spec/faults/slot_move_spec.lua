-- While a slot moves, a key that a script has emptied is no longer this node's, and the next command on it fails.
local faults = require("spec.support.faults")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local must = support.must

describe("a slot that has begun to move, with all its keys still in place,", function()
  local cluster, lb, hasty
  lazy_setup(function() cluster = testing.start_cluster({ masters = 2 }) end)
  lazy_teardown(function() cluster:stop() end)
  before_each(function()
    for _, server in ipairs(cluster.servers) do
      support.raw(server, "FLUSHALL")
    end
    lb, hasty = support.open(cluster.config), support.open(cluster.config, { command_timeout_ms = 200 })
  end)

  -- Returns whether the call succeeded. If not, it must have been refused whole.
  local function during_the_move(call)
    local finish = faults.migrate(cluster.servers, 0)
    local ok, err = call()
    finish()
    assert(ok or err.retryable and not err.message:find("non local"), tostring(err))
    return ok
  end

  it("keeps its definition through alter_board", function()
    must(lb:set_entry("b", "p", { score = 1 }, { data = "Ann" }))
    must(lb:ban_player("b", "cheat"))
    local altered = during_the_move(function() return hasty:alter_board("b", { operator = "add" }) end)
    local fresh = support.open(cluster.config)
    assert.equal(altered and "add" or "set", must(fresh:describe_board("b")).definition.operator)
    assert.same({ true, "Ann" }, { must(fresh:is_banned("b", "cheat")), must(fresh:get_entry("b", "p")).data })
  end)

  it("keeps the entries when a new ZSET is to take the board's name", function()
    must(lb:create_board("b", { fields = { "score", "level" } }))
    support.write(lb, "b", "p", 1)
    local finish
    local function begin_move() finish = faults.migrate(cluster.servers, 0) end
    -- It must get as far as its first progress.
    local steady = support.open(cluster.config, { command_timeout_ms = 2000 })
    local ok, err = steady:alter_board("b", { fields = { "level", "score" } }, { on_progress = begin_move })
    finish()
    assert(ok or err.retryable, tostring(err))
    assert.same({ score = 1, level = 0 }, must(support.open(cluster.config):get_entry("b", "p")).fields)
  end)

  for _, method in ipairs({ "remove_entry", "ban_player" }) do
    it("keeps dense ranks right when " .. method .. " takes the last entry", function()
      must(lb:create_board("b", { ranking = "dense", tiebreak = "earliest" }))
      for _, id in ipairs({ "p", "cheat" }) do
        must(lb:set_entry("b", id, { score = 9 }, { data = id }))
      end
      must(support.despite_stalls(hasty, "ban_player", "b", "cheat"))
      during_the_move(function() return hasty[method](hasty, "b", "p") end)
      must(lb[method](lb, "b", "p"))
      assert.equal(1, must(lb:set_entry("b", "q", { score = 1 }, { with_rank = true })).rank)
    end)
  end
end)
