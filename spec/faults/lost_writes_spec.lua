-- Work on a whole board, when Redis forgets a part of it or another process gets in between.
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, raw = support.fails, support.must, support.raw
local PLAYERS = 5000

-- Each makes the board "b" from the 5,000 entries of "source", or rebuilds it.
local copies = {
  alter_board = function(lb, _, options) return lb:alter_board("source", { tiebreak = "earliest" }, options) end,
  merge_boards = function(lb, _, options) return lb:merge_boards("source", "b", options) end,
  import_board = function(lb, path, options) return lb:import_board(path, support.merged(options, { name = "b" })) end,
}

-- `early` and `late` run after the first page and the third.
local function check_copy(method, lb, early, late)
  local path, pages = os.tmpname(), 0
  support.fill(lb, "source", PLAYERS)
  must(lb:export_board("source", path))
  local function on_progress()
    pages = pages + 1
    if pages == 1 then early() end
    if pages == 3 then late() end
  end
  local ok, err = copies[method](lb, path, { on_progress = on_progress })
  if not ok then
    assert.is_true(err.retryable, tostring(err))
    assert.equal(PLAYERS, must(lb:count("source")))
    faults.expire_leases(lb.servers)
    must(copies[method](lb, path, {}))
  end
  os.remove(path)
  assert.equal(PLAYERS, must(lb:count(method == "alter_board" and "source" or "b")))
end

for method in pairs(copies) do
  describe(method .. " never says true with entries missing", function()
    it("after a restart from an earlier snapshot", function()
      local server = testing.start()
      finally(function() server:stop() end)
      local lb = support.open(server.config)
      lb.servers = { server }
      check_copy(method, lb, function() raw(server, "SAVE") end, function() server:restart() end)
    end)

    it("after a Sentinel failover #processes", function()
      local group = testing.start_sentinel()
      finally(function() group:stop() end)
      local lb, replica = support.open(group.config), group.servers[2]
      lb.servers = { replica }
      local function fail_over()
        support.eventually(function() return group.sentinels[1]:cli("SENTINEL", "FAILOVER", "leaderboard") == "OK" end)
        for _, sentinel in ipairs(group.sentinels) do
          support.eventually(
            function() return sentinel:cli("SENTINEL", "get-master-addr-by-name", "leaderboard"):find(replica.port) end
          )
        end
        group.servers[1]:kill()
      end
      check_copy(method, lb, function() faults.cut_off(group.servers, replica) end, fail_over)
    end)
  end)
end

describe("a rebuild on a Cluster with replicas #processes", function()
  local cluster, replicas
  before_each(function()
    cluster = testing.start_cluster({ masters = 2, replicas = 1, settings = { "cluster-node-timeout 60000" } })
    replicas = { cluster.servers[3], cluster.servers[4] }
    local lb = support.open(cluster.config)
    must(lb:create_board("lb:b", { shards = 4 }))
    support.fill(lb, "lb:b", 500)
    for _, server in ipairs(cluster.servers) do
      support.eventually(function()
        local ranges = raw(server, "CLUSTER", "SLOTS")
        return #ranges[1] == 4 and #ranges[2] == 4
      end)
    end
  end)
  after_each(function() cluster:stop() end)

  for index = 1, 2 do
    it(("loses nothing if replica %d lags, and takes over just after"):format(index), function()
      faults.cut_off(cluster.servers, replicas[index])
      local hasty = support.open(cluster.config, { command_timeout_ms = 500 })
      assert.is_true(fails("lb_query_failed", "did not catch up", hasty:alter_board("lb:b", { shards = 3 })).retryable)
      faults.promote(cluster.servers, replicas[index])
      assert.equal(500, must(support.open(cluster.config):count("lb:b")))
    end)
  end

  for name, call in pairs({
    alter_board = "lb:alter_board('lb:b', { shards = 3 })",
    delete_board = "lb:delete_board('lb:b')",
  }) do
    it(("keeps the old board if the commit of %s is lost while it waits for the replicas"):format(name), function()
      local key = faults.keys(cluster.servers, "*:root")[1]
      local function root() return raw(key.server, "GET", key.name) end
      local function epoch(text) return text:match('"epoch":"(%x+)"') end

      local config = support.merged(cluster.config, { command_timeout_ms = 60000 })
      local job, before_commit = stepped(call, { config = config }), root()
      job:run_until(function()
        if epoch(root()) ~= epoch(before_commit) then return true end
        before_commit = root()
      end)
      for _, replica in ipairs(replicas) do
        faults.cut_off(cluster.servers, replica)
      end
      -- A replica that lacks only the commit has this root. The job waits long enough to renew its lease on it.
      raw(key.server, "SET", key.name, before_commit)
      job:run_until(function() return root() ~= before_commit end)
      for _, replica in ipairs(replicas) do
        faults.reconnect(replica)
      end

      local lb, ok, err = support.open(cluster.config), job:finish()
      assert.same({ false, true, 500 }, { ok, err.retryable, must(lb:count("lb:b")) })
      support.write(lb, "lb:b", "late", 1)
    end)
  end

  it("works for a user who may not run WAIT", function()
    for _, server in ipairs(cluster.servers) do
      local rights = "on >pw ~lb:* ~__slb:* +@read +@write +evalsha +script|load +time +ping +cluster|slots +asking"
      process.shell(("redis-cli -p %d ACL SETUSER game '%s'"):format(server.port, (rights:gsub(" ", "' '"))))
    end
    local lb = support.open(cluster.config, { username = "game", password = "pw" })
    must(lb:alter_board("lb:b", { shards = 3 }))
    assert.equal(500, must(lb:count("lb:b")))
  end)
end)

describe("another process", function()
  local lb, server, other
  support.with_redis(function(...)
    lb, server = ...
    other = support.open(server.config)
  end)

  it("that deletes a merge's target makes the merge fail", function()
    support.fill(lb, "from", 3000)
    local function delete(done) return done > 1024 or must(other:delete_board("to")) end
    fails("board_not_found", { '"to"', "deleted" }, lb:merge_boards("from", "to", { on_progress = delete }))
    assert.same({ "from" }, must(lb:list_boards()))
    local function replace(done)
      delete(done)
      support.write(other, "to", "p", 1)
    end
    fails("board_busy", "deleted or rebuilt", lb:merge_boards("from", "to", { on_progress = replace }))
  end)

  for layout, definition in pairs(support.layouts) do
    for change, moderate in pairs({
      bans = function(id) must(other:ban_player("b", id)) end,
      unbans = function(id) must(other:unban_player("b", id)) end,
      ["bans and unbans"] = function(id, page)
        must(other[page == 1 and "ban_player" or "unban_player"](other, "b", id))
      end,
    }) do
      it(
        ("that %s during the export of a %s board leaves each player in the file once"):format(change, layout),
        function()
          local path, moved, pages = os.tmpname(), { "p1", "p1500", "p1501", "p1502", "p2500", "p3000" }, 0
          finally(function() os.remove(path) end)
          must(lb:create_board("b", definition))
          support.fill(lb, "b", 3000)
          for _, id in ipairs(change == "unbans" and moved or { "p7" }) do
            must(lb:ban_player("b", id))
          end
          local function on_progress()
            pages = pages + 1
            for _, id in ipairs(pages <= 2 and moved or {}) do
              moderate(id, pages)
            end
          end
          assert.equal(3000, must(lb:export_board("b", path, { on_progress = on_progress })))
          must(lb:import_board(path, { name = "copy" }))
          for _, id in ipairs({ "p7", support.unpack(moved) }) do
            must(lb:unban_player("copy", id))
          end
          assert.equal(3000, must(lb:count("copy")))
        end
      )
    end
  end

  it("that renames a player is not undone by a queued rename that is sent again", function()
    must(lb:set_entry("b", "p", { score = 0 }, { data = "first" }))
    local relay = process.relay(server, { cut_after = "delayed", then_pause = 1 })
    finally(function() relay:kill() end)
    local ticket = must(support.open({ port = relay.port }).async:set_data("b", "p", "delayed"))
    support.eventually(function() return must(lb:get_entry("b", "p")).data == "delayed" end)
    must(lb:set_data("b", "p", "later"))
    must(ticket:wait())
    assert.equal("later", must(lb:get_entry("b", "p")).data)
  end)

  it("that writes during delete_board leaves the board listed, wherever the deletion ends #processes", function()
    for written_at = 0, math.huge do
      local ran_on = false
      for killed_at = written_at, math.huge do
        raw(server, "FLUSHALL")
        support.write(lb, "b", "old", 1)
        local deletion = stepped("lb:delete_board('b')", { config = server.config })
        ran_on = deletion:run_to(written_at)
        -- Once the board is gone, and not while a lease would only make the write wait.
        local root = raw(server, "KEYS", "*:root")[1]
        local is_written = not (root and raw(server, "GET", root):find("lease")) and not must(lb:describe_board("b"))
        if is_written then support.write(lb, "b", "new", 1) end
        local is_running = is_written and deletion:run_to(killed_at)
        deletion:kill()
        if is_written and must(other:count("b")) == 1 then assert.same({ "b" }, must(other:list_boards())) end
        if not is_running then break end
      end
      if not ran_on then break end
    end
  end)

  for name, call in pairs({
    alter_board = "lb:alter_board('b', { shards = 3 })",
    import_board = "lb:import_board(given.path, { name = 'copy' })",
    delete_board = "lb:delete_board('b')",
  }) do
    it("that outlives a stalled " .. name .. " finds no key left when it has resumed #processes", function()
      local path = os.tmpname()
      finally(function() os.remove(path) end)
      for stalled_at = 0, math.huge do
        must(lb:create_board("b", { shards = 2 }))
        support.write(lb, { name = "b", scope = 1 }, "p", 1, "q", 2)
        must(lb:export_board("b", path))
        local job = stepped(call, { config = server.config, path = path })
        local is_stalled = job:run_to(stalled_at)
        faults.expire_leases({ server })
        for _, board in ipairs({ "b", "copy" }) do
          must(other:delete_board(board))
        end
        job:finish()
        for _, board in ipairs(must(other:list_boards())) do
          must(other:delete_board(board))
        end
        assert.same({}, raw(server, "KEYS", "*:[0-9]:*:*:*"), "stalled at " .. stalled_at)
        if not is_stalled then break end
      end
    end)
  end
end)
