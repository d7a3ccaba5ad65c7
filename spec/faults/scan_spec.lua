-- A scan's cursor means nothing to another Redis process. So each job that walks a collection meets a restart or a slot
-- move that loses nothing, in the middle of each collection.
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local stored = require("spec.support.stored")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local must, raw = support.must, support.raw
local PLAYERS, NOON, DAY = 2300, 1798200000, 86400

local EVENTS = {
  ["Redis restarts"] = {
    start = function()
      local server = testing.start()
      return { servers = { server }, config = server.config, stop = function() server:stop() end }
    end,
    cause = faults.restart_whole,
  },
  ["the slots move"] = {
    start = function() return testing.start_cluster({ masters = 2 }) end,
    cause = function(servers) faults.migrate(servers, 0)() end,
  },
}

local function in_batches(lb, count, call_of)
  local calls = {}
  for n = 1, count do
    calls[n] = call_of(n)
  end
  for _, outcome in ipairs(must(lb:batch(calls))) do
    must(outcome[1], outcome[2])
  end
end

local function ban_many(lb, count)
  for n = 1, count do
    must(lb:ban_player("b", "p" .. n))
  end
end

-- Each has a definition, a change of it that needs a copy, and collections that take several pages.
local BOARDS = {
  ["a ladder"] = {
    definition = { ladder = true },
    rebuilt = { snapshots = true },
    fill = function(lb)
      in_batches(lb, PLAYERS, function(n) return { "join_ladder", "b", "p" .. n } end)
    end,
  },
  ["an event"] = {
    definition = { profiles = true, max_attempts = 5, versions = true, idle_s = DAY, qualifying = PLAYERS / 2 },
    rebuilt = { snapshots = true },
    fill = function(lb)
      in_batches(
        lb,
        PLAYERS,
        function(n) return { "set_entry", "b", "p" .. n, { score = n }, { version = n, request_id = "match" } } end
      )
      in_batches(lb, 300, function(n) return { "set_profile", "b", "p" .. n, { name = n } } end)
    end,
  },
  ["bans and hidden entries"] = {
    definition = {},
    rebuilt = { snapshots = true },
    fill = function(lb)
      support.fill(lb, "b", 1200)
      ban_many(lb, 1200)
    end,
  },
  ["a league"] = {
    definition = { period = "week", league = { tiers = { "bronze", "silver" }, size = 2, promote = 1, demote = 1 } },
    rebuilt = { snapshots = true },
    fill = function(lb) support.fill(lb, "b", 1200) end,
    -- Each group is a scan of its own, and too small to take two pages.
    scans_last = 12,
  },
}

for event_name, event in pairs(EVENTS) do
  describe("when " .. event_name .. " during a scan #processes", function()
    local group, lb, given
    lazy_setup(function() group = event.start() end)
    lazy_teardown(function() group:stop() end)
    before_each(function()
      for _, server in ipairs(group.servers) do
        raw(server, "FLUSHALL")
      end
      lb, given = support.open(group.config), { config = group.config, now = NOON, path = os.tmpname() }
      must(lb:set_time(NOON))
    end)
    after_each(function() os.remove(given.path) end)

    -- Runs the call in another process, with the event after this many scans. Returns how many it made before.
    local function interrupt(call, scans)
      local before = faults.count_scans(group.servers)
      local job = stepped(call, given)
      while faults.count_scans(group.servers) - before < scans and job:run_to(job.sent + 1) do
      end
      local made = faults.count_scans(group.servers) - before
      if job:is_stalled() then event.cause(group.servers) end
      -- A restart may cut off a write, which the call then reports.
      local ok, result = job:finish()
      if not ok then
        assert.truthy(result.retryable, result.message)
        faults.expire_leases(group.servers)
        ok, result = stepped(call, given):finish()
      end
      return made, must(ok, result)
    end

    local function dump(name)
      local dumped = stored.dump(group.servers, name, function(part) return part ~= "idle" and part ~= "moves" end)
      for field in pairs(dumped["0:state"]) do
        if not field:find("^ban:") then dumped["0:state"][field] = nil end
      end
      return dumped
    end

    -- Each page takes two scans.
    local function at_each_page(board, call, after_each_run)
      local scans, count = interrupt(call, math.huge)
      after_each_run()
      for at = math.max(2, scans - (board.scans_last or scans)), scans - 1, 3 do
        assert.equal(count, select(2, interrupt(call, at)))
        after_each_run()
      end
    end

    for name, board in pairs(BOARDS) do
      it("the backup of " .. name .. " has everything", function()
        must(lb:create_board("b", board.definition))
        board.fill(lb)
        local before = dump("b")
        at_each_page(board, "lb:export_board('b', given.path)", function()
          must(lb:import_board(given.path, { name = "copy" }))
          assert.is_nil(stored.difference(before, dump("copy")))
          must(lb:delete_board("copy"))
        end)
      end)

      it("the rebuild of " .. name .. " has everything", function()
        must(lb:create_board("b", board.definition))
        board.fill(lb)
        local before = dump("b")
        given.definition = support.merged(board.definition, board.rebuilt)
        at_each_page(board, "lb:alter_board('b', given.definition)", function()
          must(lb:alter_board("b", board.definition, { drop = { "snapshots" } }))
          assert.is_nil(stored.difference(before, dump("b")))
        end)
      end)
    end

    it("a snapshot has everyone, though half have scored since its moment", function()
      must(lb:create_board("b", { snapshots = { every = "day", pay = true } }))
      support.fill(lb, "b", 2 * PLAYERS)
      given.now = NOON + DAY
      must(lb:set_time(given.now))
      for first = 0, 1 do
        in_batches(lb, PLAYERS / 2, function(n) return { "remove_entry", "b", "p" .. first * PLAYERS + n } end)
      end
      interrupt("lb:maintain('b')", 30)
      local paid = 0
      must(lb:settle("b", function(entries) paid = paid + #entries end, { snapshots = true }))
      assert.equal(2 * PLAYERS, paid)
    end)

    it("a merge and a CSV file have everyone, once", function()
      must(lb:create_board("b", { qualifying = 2 }))
      support.fill(lb, "b", 2 * PLAYERS, function(n) return 1 + n % 2 end)
      assert.equal(2 * PLAYERS, select(2, interrupt("lb:merge_boards('b', 'sum', { operator = 'add' })", 2)))
      assert.same(
        { PLAYERS, PLAYERS },
        { must(lb:count("sum", { max = 1 })), must(lb:count("sum", { min = 2, max = 2 })) }
      )
      assert.equal(PLAYERS, select(2, interrupt("lb:export_csv('b', given.path)", 2)))
    end)

    it("list_bans gives every ban", function()
      ban_many(lb, 2000)
      local page, seen, count = must(lb:list_bans("b", { limit = 700 })), {}, 0
      event.cause(group.servers)
      repeat
        for _, id in ipairs(page.player_ids) do
          count, seen[id] = count + (seen[id] and 0 or 1), true
        end
        page = page.next and must(lb:list_bans("b", { limit = 700, cursor = page.next }))
      until not page
      assert.equal(2000, count)
    end)

    it("list_boards gives every board that formats 1 and 2 have listed", function()
      local lines = {}
      for n = 1, 2200 do
        lines[n] = ("SADD __slb:boards gone%d"):format(n)
      end
      for n = 1, 40 do
        must(lb:create_board("b" .. n))
        lines[#lines + 1] = "SADD __slb:boards b" .. n
      end
      -- Names of boards that are gone fill the set, without a slot for each that would have to move.
      local list = faults.keys(group.servers, "*}:names")[1]
      local server = list.server
      raw(server, "DEL", list.name)
      process.write_file(table.concat(lines, "\n"), given.path)
      process.shell(("redis-cli -p %d <%s"):format(server.port, given.path))
      assert.equal(40, #select(2, interrupt("lb:list_boards()", 1)))
    end)
  end)
end
