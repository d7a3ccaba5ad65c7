local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, raw, score = support.fails, support.must, support.raw, support.score

-- For each of 100 players, 1,000 writes: 499 adds, a set to 0, and 500 adds. Any repeat, loss or swap shows.
local function queue_writes(lb, midway, checker)
  checker = checker or lb
  must(checker:create_board("b", { operator = "add" }))
  local reset, one = { operator = "set" }, { score = 1 }
  for round = 1, 1000 do
    for player = 1, 100 do
      must(lb.async:set_entry("b", player, round == 500 and { score = 0 } or one, round == 500 and reset or nil))
    end
    if round % 200 == 0 and midway then midway() end
  end
  must(lb:flush(120000))
  assert.equal(100, must(checker:count("b", { min = 500, max = 500 })))
end

describe("the background queue", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("gives tickets that answer as the plain methods do, any number of times", function()
    local created = must(lb.async:create_board("b", { fields = { "kills" } }))
    local written = must(lb.async.set_entry("b", "p", { kills = 3 }))
    local read = must(lb.async:get_rank("b", "p"))
    assert.same({ true, 1 }, { read:wait() })
    assert.same({ { true }, true }, { { created:wait(0) }, written:ready() })
    assert.same({ must(written:wait()), true }, { must(written.wait(60000)), written.ready() })
    assert.same({ true }, { must(lb.async:ping()):wait(60000) })
    fails("invalid_args", "player_id", lb.async:set_entry("b", {}, {}))
    fails("unsupported", "yielding", lb.async:delete_board("b"))
  end)

  it("picks the period when the call is made", function()
    must(lb:create_board("b", { period = "year" }))
    must(lb:set_time(0))
    server:pause()
    local ticket = must(lb.async:set_entry("b", "p", { score = 0 }))
    must(lb:set_time(nil))
    server:resume()
    assert.equal("1970", must(ticket:wait()).period)
  end)

  it("shares round trips", function()
    must(lb:create_board("b"))
    assert.is_true(support.round_trips(lb, function()
      server:pause()
      for n = 1, 5000 do
        must(lb.async:set_entry("b", n, { score = n }))
      end
      server:resume()
      must(lb:flush())
    end) < 50)
  end)

  it("reports a failure that nobody waited for, once", function()
    must(lb.async:set_entry("b", "p", { kills = 1 }))
    fails("out_of_range", "score", must(lb.async:set_entry("b", "p", { score = 0 / 0 })):wait())
    fails("invalid_args", { "failed: 1", 'board "b", player "p"', "kills" }, lb:flush())
    must(lb:flush())
    local stats = must(lb:stats())
    assert.same({ 1, 1, 0 }, { stats.unwatched_failures, stats.errors.invalid_args, stats.queue_depth })
  end)

  it("reports no failure that was waited for, however many there are", function()
    local tickets = {}
    for n = 1, 10010 do
      tickets[n] = must(lb.async:set_entry("b", n, { kills = 1 }))
    end
    support.eventually(function() return tickets[#tickets]:ready() end)
    for _, ticket in ipairs(tickets) do
      assert.is_false((ticket:wait()))
    end
    must(lb:flush())
    assert.equal(0, must(lb:stats()).unwatched_failures)
  end)

  it("fills to its limit while Redis is frozen, without blocking, and lands it all after", function()
    local small = support.open(server.config, { queue_limit = 500, command_timeout_ms = 200, queue_retry_ms = 120000 })
    must(support.despite_stalls(small, "create_board", "b", { operator = "add" }))
    server:pause()
    finally(function() server:resume() end)
    local tickets, refused = {}, 0
    for _ = 1, 60 do
      for player = 1, 10 do
        local ok, ticket = small.async:set_entry("b", player, { score = 1 })
        if ok then
          tickets[#tickets + 1] = ticket
        else
          refused = refused + 1
        end
        assert.is_true(ok or fails("queue_full", "500", ok, ticket).retryable)
      end
      assert.same({}, { tickets[1]:ready() and tostring(select(2, tickets[1]:wait())) or nil })
      support.sleep(1 / 60)
    end
    assert.same({ 100, 500 }, { refused, must(small:stats()).queue_depth })
    assert.is_true(fails("lb_query_failed", "still queued", tickets[1]:wait(1)).maybe_applied)
    fails("lb_query_failed", "flush timed out", small:flush(10))
    server:resume()
    must(small:flush())
    assert.equal(10, must(lb:count("b", { min = 50, max = 50 })))
  end)

  it("gives up after queue_retry_ms, and says whether the write may have landed", function()
    local down = support.open({ port = process.free_port(), queue_retry_ms = 200 })
    assert.is_false(
      fails("connection_failed", "refused", must(down.async:set_entry("b", "p", { score = 0 })):wait()).maybe_applied
    )
    local hung = support.open(server.config, { queue_retry_ms = 300, command_timeout_ms = 200 })
    must(support.despite_stalls(hung, "create_board", "b"))
    server:pause()
    finally(function() server:resume() end)
    assert.is_true(
      fails("lb_query_failed", "timed out", must(hung.async:set_entry("b", "p", { score = 0 })):wait()).maybe_applied
    )
  end)

  it("does not send a hung Redis the calls whose time ran out behind others", function()
    local hung = support.open(server.config, { queue_retry_ms = 100, command_timeout_ms = 500 })
    must(support.despite_stalls(hung, "create_board", "b", { shards = 2 }))
    server:pause()
    finally(function() server:resume() end)
    local last
    for n = 1, 10 do
      must(hung.async:count("b"))
      last = must(hung.async:set_entry("b", n, { score = 0 }))
    end
    assert.is_false(fails("lb_query_failed", "behind earlier ones", last:wait()).maybe_applied)
  end)

  describe("applies 100,000 writes exactly once and in order #processes", function()
    it("through restarts", function()
      local durable = testing.start({ settings = { "appendonly yes", "appendfsync always" } })
      finally(function() durable:stop() end)
      queue_writes(support.open(durable.config), function() durable:restart() end)
    end)

    it("through cut connections", function()
      local relay = process.relay(server, { cut_chance = 0.03 })
      finally(function() relay:kill() end)
      local cut = support.open({ port = relay.port, queue_retry_ms = 120000 })
      raw(server, "CONFIG", "RESETSTAT")
      queue_writes(cut, nil, lb)
      assert.is_true(tonumber(raw(server, "INFO", "stats"):match("total_connections_received:(%d+)")) > 10)
    end)

    it("through SCRIPT FLUSH", function()
      local flusher = process.start(
        [[
        for _ = 1, 3000 do
          require("spec.support.raw")(given, "SCRIPT", "FLUSH")
          require("socket").sleep(0.01)
        end]],
        { host = server.host, port = server.port }
      )
      finally(function() flusher:kill() end)
      queue_writes(lb)
      assert.truthy(raw(server, "INFO", "errorstats"):find("NOSCRIPT"))
    end)
  end)

  it("does not apply a write again after a rebuild, when only its answer was lost", function()
    must(lb:create_board("b", { operator = "add" }))
    local relay = process.relay(server, { cut_after = "victim", then_pause = 1 })
    finally(function() relay:kill() end)
    local ticket = must(support.open({ port = relay.port }).async:set_entry("b", "victim", { score = 5 }))
    support.eventually(function() return score(lb, "b", "victim") end)
    must(lb:alter_board("b", { operator = "add", shards = 4 }))
    assert.equal("updated", must(ticket:wait()).status)
    assert.equal(5, score(lb, "b", "victim"))
  end)

  for threads = 0, 1 do
    it("fails its tickets while only " .. threads .. " threads can start, and works after #processes", function()
      -- Each thread asks for a stack of 1 GiB, and the limit on memory decides how many get one.
      local code = [[
        local function limit(bytes)
          os.execute("prlimit --pid " .. require("spec_system").pid() .. " --as=" .. bytes .. ":")
        end
        limit(string.format("%.0f", (given.threads + 0.7) * 2 ^ 30))
        for _, outcome in ipairs({ { must(lb.async:ping()):wait(10000) }, { lb:ping() } }) do
          print(outcome[1] or outcome[2].message:match("cannot start a background thread") or outcome[2])
        end
        limit("unlimited")
        print(must(lb.async:ping()):wait(10000), (lb:ping()))]]
      local output = process.run(code, { config = server.config, threads = threads }, "RUST_MIN_STACK=1073741824")
      assert.equal(("cannot start a background thread\n"):rep(2) .. "true\ttrue", output)
    end)
  end

  for ending, code in pairs({ ["returns"] = "", ["calls os.exit"] = "os.exit(0)" }) do
    it("loses nothing when its process " .. ending .. " #processes", function()
      process.run(
        "for n = 1, 20000 do must(lb.async:set_entry('b', n, { score = n })) end " .. code,
        { config = server.config }
      )
      assert.equal(20000, must(lb:count("b")))
    end)
  end

  for change, case in pairs({
    ["renames its instance"] = { db = 0, ending = "must(lb:flush()) die()" },
    ["drops its instance"] = { db = 1, ending = "os.exit(0)" },
  }) do
    it("loses nothing when configure " .. change .. " #processes", function()
      local code = [[
        local redis = require("shield.leaderboard.redis")
        local function configure(id, db)
          local instance = { id = id, package = "leaderboard.redis", config = { port = given.port, db = db } }
          must(redis.configure({ plugins = { instances = { instance }, bindings = { ["leaderboard.default"] = id } } }))
        end
        configure("old", 0)
        local lb = redis()
        os.execute("kill -STOP " .. given.pid)
        for n = 1, 20000 do must(lb.async:set_entry("b", n, { score = n })) end
        configure("new", given.db)
        os.execute("kill -CONT " .. given.pid)
      ]]
      process.start(code .. case.ending, { port = server.port, pid = server.pid, db = case.db }):wait()
      assert.equal(20000, must(lb:count("b")))
    end)
  end
end)

describe("a yielding proxy", function()
  local lb, server
  support.with_redis(function(_, started)
    lb, server = redis(started.config), started
    must(lb:delete_board("b"))
  end)

  -- Starts each function as a coroutine while Redis is paused, then sees them all to their end.
  local function together(bodies)
    local yielding, threads = lb:yielding(coroutine.yield), {}
    server:pause()
    for n, body in ipairs(bodies) do
      threads[n] = coroutine.create(function() must(body(yielding)) end)
      assert(coroutine.resume(threads[n]))
      assert.equal("suspended", coroutine.status(threads[n]))
    end
    server:resume()
    for _, thread in ipairs(threads) do
      while coroutine.status(thread) ~= "dead" do
        assert(coroutine.resume(thread))
      end
    end
  end

  it("yields until the answer is in, and coroutines share round trips", function()
    support.fill(lb, "b", 200)
    local bodies = {}
    for n = 1, 200 do
      bodies[n] = function(proxy) return must(proxy:get_rank("b", "p" .. n)) == 201 - n, n end
    end
    assert.is_true(support.round_trips(lb, function() together(bodies) end) < 20)
  end)

  it("does not make one coroutine's writes of several steps wait for another's", function()
    must(lb:create_board("b", { shards = 4 }))
    local bodies = {}
    for n = 1, 100 do
      table.insert(bodies, function(proxy) return proxy:set_entry("b", n, { score = n }, { with_rank = true }) end)
      table.insert(
        bodies,
        function(proxy) return proxy:set_entries("b", { { player_id = -n, fields = { score = 0 } } }) end
      )
      table.insert(bodies, function(proxy) return proxy:set_data("b", n, "name") end)
    end
    assert.is_true(support.round_trips(lb, function() together(bodies) end) < 50)
    assert.equal(200, must(lb:count("b")))
  end)

  it("serves other calls while a backup waits for its file", function()
    support.write(lb, "b", "p", 1)
    local dir = process.shell("mktemp -d")
    finally(function() process.shell("rm -r " .. dir) end)
    must(lb:export_board("b", dir .. "/file"))
    process.shell("mkfifo " .. dir .. "/pipe")
    local import = coroutine.wrap(
      function() return must(lb:yielding(coroutine.yield):import_board(dir .. "/pipe", { name = "copy" })) end
    )
    import()
    local served = must(lb.async:ping()):wait(10000)
    process.shell(("cat %s/file > %s/pipe"):format(dir, dir))
    support.eventually(import)
    assert.same({ true, 1 }, { served, must(lb:count("copy")) })
  end)

  it("yields in a ticket's wait and in flush", function()
    local pauses = 0
    local yielding = lb:yielding(function() pauses = pauses + 1 end)
    server:pause()
    finally(function() server:resume() end)
    local ticket = must(yielding.async:set_entry("b", "p", { score = 0 }))
    for _, wait in ipairs({ function() return ticket:wait(20) end, function() return yielding:flush(20) end }) do
      pauses = 0
      fails("lb_query_failed", "timed out", wait())
      assert.is_true(pauses > 0)
    end
    server:resume()
    must(ticket:wait())
  end)

  it("turns a wait that raises into an error", function()
    server:pause()
    finally(function() server:resume() end)
    local broken = lb:yielding(function() error("no scheduler") end)
    assert.is_false(fails("handler_failed", "no scheduler", broken:top_n("b", 1)).maybe_applied)
    assert.is_true(fails("handler_failed", "no scheduler", broken:set_entry("b", "p", { score = 0 })).maybe_applied)
    server:resume()
    must(lb:flush())
  end)

  it("gives up a payout whose coroutine was dropped", function()
    support.write(lb, "b", "p", 1)
    must(lb:close_board("b"))
    local is_asked = false
    local thread = coroutine.wrap(function()
      lb:yielding(coroutine.yield):settle("b", function()
        is_asked = true
        coroutine.yield()
      end, { lease_ms = 600000 })
    end)
    while not is_asked do
      thread()
    end
    thread = nil -- luacheck: ignore 311
    support.eventually(function()
      collectgarbage()
      return must(lb:settle("b", function() end)) == 1
    end)
  end)
end)
