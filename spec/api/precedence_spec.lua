-- A call that is not queued, behind writes that are.
local process = require("spec.support.process")
local support = require("spec.support")

local fails, must = support.fails, support.must

describe("writes that are queued", function()
  local lb, server, relay
  support.with_redis(function(_, started)
    server = started
    -- Each reply is late, so the queue is still at its first group when the next call is made.
    relay = process.relay(server, { delay = 0.02 })
    lb = support.open({ port = relay.port })
    must(lb:create_board("b"))
    support.write(lb, "b", "ada", 0)
  end)
  after_each(function() relay:kill() end)

  -- The reads keep the writes apart, so that each has a round trip of its own.
  local function queue_scores()
    for score = 1, 4 do
      must(lb.async:set_entry("b", "ada", { score = score }))
      must(lb.async:get_rank("b", "ada"))
    end
  end

  for name, case in pairs({
    set_entry = { function() return lb:set_entry("b", "ada", { score = 9 }) end, 9 },
    batch = { function() return lb:batch({ { "set_entry", "b", "ada", { score = 9 } } }) end, 9 },
    correct_entry = { function() return lb:correct_entry("b", "ada", { score = 9 }) end, 9 },
    remove_entry = { function() return lb:remove_entry("b", "ada") end },
    close_board = { function() return lb:close_board("b") end, 4 },
    clear_board = { function() return lb:clear_board("b") end },
    erase_player = { function() return lb:erase_player("ada") end },
  }) do
    it("come before a later " .. name, function()
      for _ = 1, 4 do
        queue_scores()
      end
      must(case[1]())
      must(lb:flush())
      assert.equal(case[2], support.score(lb, "b", "ada"))
    end)
  end

  it("are in a later merge", function()
    queue_scores()
    queue_scores()
    must(lb:merge_boards("b", "copy"))
    assert.same({ 4, 0 }, { support.score(lb, "copy", "ada"), must(lb:stats()).queue_depth })
  end)

  it("hold up no read and no other board, and a change only until its deadline", function()
    lb = support.open(server.config, { command_timeout_ms = 300 })
    support.write(lb, "b", "ada", 0)
    local state = support.raw(server, "KEYS", "*:1:b:*:state")[1]
    local root, open = support.raw(server, "KEYS", "*:1:b:root")[1], support.raw(server, "HGET", state, "open")
    local stored = support.raw(server, "GET", root)
    -- As while another process rebuilds the board.
    local lease = '{"lease":{"token":"t","expires_at_ms":99999999999999,"brief":false},'
    support.raw(server, "SET", root, lease .. stored:sub(2))
    support.raw(server, "HSET", state, "open", "hold:t")
    local ticket = must(lb.async:set_entry("b", "ada", { score = 1 }))

    assert.equal(0, support.score(lb, "b", "ada"))
    support.write(lb, "other", "ada", 1)
    local err = fails("lb_query_failed", "behind queued writes", lb:set_entry("b", "ada", { score = 2 }))
    assert.same({ true, false }, { err.retryable, err.maybe_applied })
    support.raw(server, "SET", root, stored)
    support.raw(server, "HSET", state, "open", open)
    must(ticket:wait())
  end)
end)

describe("a process that ends with writes queued, while Redis is down, #processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  local function start(ending, queue_retry_ms)
    server:kill()
    local config = support.merged(server.config, { command_timeout_ms = 100, queue_retry_ms = queue_retry_ms })
    local code = [[
      for n = 1, 998 do must(lb.async:set_entry("b", n, { score = n })) end
      local row = { player_id = "row", fields = { score = 1 } }
      must(lb.async:set_entries("b", { row, row }))
      must(lb.async:get_rank("b", 1))
      print("ending") ]]
    local ended = process.start(code .. ending, { config = config })
    assert.equal("ending", ended:line())
    return ended
  end

  for how, ending in pairs({ ["by closing its state"] = "", ["by os.exit"] = "os.exit(0)" }) do
    it("says how many are lost, " .. how, function()
      local output = start(ending, 300):finish()
      server:restart()
      assert.equal("shield-leaderboard: 1000 queued writes were lost, since Redis did not take them in time", output)
    end)

    it("waits for Redis past command_timeout_ms, " .. how, function()
      local ended = start(ending, 60000)
      -- The outage has to be longer than that timeout.
      support.sleep(0.5)
      server:restart()
      assert.same({ "", 999 }, { ended:finish(), must(lb:count("b")) })
    end)
  end
end)
