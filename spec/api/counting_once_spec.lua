-- A merge or a CSV import that adds counts each row once for its id. Any other remembers nothing.
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local stored = require("spec.support.stored")
local support = require("spec.support")

local fails, must, raw, score, write = support.fails, support.must, support.raw, support.score, support.write
local PLAYERS, NOON, DAY = 3000, 1798200000, 86400

support.on_each_deployment("a merge or an import", function(world)
  local lb, path
  before_each(function()
    lb, path = world.lb, os.tmpname()
    must(lb:set_time(NOON))
  end)
  after_each(function() os.remove(path) end)

  local function write_csv(count, value)
    local lines = { "player_id,score" }
    for n = 1, count do
      lines[n + 1] = ("p%d,%d"):format(n, value)
    end
    process.write_file(table.concat(lines, "\n"), path)
  end

  -- Each gives every player 1 point on the board "b".
  local LOADS = {
    merge = {
      prepare = function()
        support.fill(lb, "source", PLAYERS, function() return 1 end)
      end,
      run = function(options) return lb:merge_boards("source", "b", options) end,
      id = "merge_id",
    },
    import = {
      prepare = function() write_csv(PLAYERS, 1) end,
      run = function(options) return lb:import_csv("b", path, options) end,
      id = "import_id",
    },
  }

  local function with_points(points, board) return must(lb:count(board or "b", { min = points, max = points })) end

  local function count_marks()
    local count = 0
    for _, marks in
      pairs(stored.dump(world.servers, "b", function(part) return part == "loads" or part == "requests" end))
    do
      for _ in pairs(marks) do
        count = count + 1
      end
    end
    return count
  end

  for name, load in pairs(LOADS) do
    describe("as an adding " .. name, function()
      local function stop_halfway(definition)
        must(lb:create_board("b", support.merged({ operator = "add" }, definition or {})))
        load.prepare()
        fails("handler_failed", "on_progress", load.run({ on_progress = function() error("stop") end }))
        assert.equal(1024, with_points(1))
      end

      for between, step in pairs({
        ["request_ttl_s"] = function() faults.expire_request_ids(world.servers) end,
        ["a rebuild of the target"] = function() must(lb:alter_board("b", { operator = "add", shards = 5 })) end,
        ["a backup and a restore of every board"] = function()
          local backup = os.tmpname()
          for _, board in ipairs(must(lb:list_boards())) do
            must(lb:export_board(board, backup))
            must(lb:delete_board(board))
            must(lb:import_board(backup))
          end
          os.remove(backup)
        end,
        ["clearing another scope"] = function()
          for _, board in ipairs(must(lb:list_boards())) do
            must(lb:clear_board({ name = board, scope = "other" }))
          end
        end,
      }) do
        it("is finished after " .. between .. " with nobody doubled, and then remembered in a few bytes", function()
          stop_halfway({ shards = 2 })
          for _ = 1, 2 do
            step()
            assert.equal(PLAYERS, (must(load.run())))
            assert.equal(PLAYERS, with_points(1))
            assert.equal(support.stored_definition(lb, "b").shards, count_marks())
          end
          must(load.run({ [load.id] = "again" }))
          assert.equal(PLAYERS, with_points(2))
        end)
      end

      it("is finished just after midnight on a span, with nobody doubled on any day", function()
        stop_halfway({ period = { every = "day", span = 3, keep = 0 } })
        for day = 1, 3 do
          must(lb:set_time(NOON + day * DAY))
          must(load.run())
          assert.same({ 0, day < 3 and PLAYERS or PLAYERS - 1024 }, { with_points(2), with_points(1) })
        end
      end)

      it("is not begun again in the next period, unless that is named", function()
        stop_halfway({ period = "day" })
        must(lb:set_time(NOON + DAY))
        fails("invalid_args", "halfway in period 2026-12-25", load.run())
        assert.equal(0, must(lb:count("b")))
        must(lb:set_time(NOON))
        must(load.run())
        must(lb:set_time(NOON + DAY))
        must(load.run())
        assert.equal(PLAYERS, with_points(1))
      end)

      it("is forgotten with its last period on a span, however often it was run again", function()
        stop_halfway({ period = { every = "day", span = 3 } })
        for _, days in ipairs({ 0, 2, 3 }) do
          must(lb:set_time(NOON + days * DAY))
          must(load.run())
          assert.equal(PLAYERS, with_points(1))
        end
      end)

      it("is written again after the target is cleared, whether it had finished or not", function()
        stop_halfway()
        for _ = 1, 2 do
          must(lb:clear_board("b"))
          assert.equal(0, count_marks())
          assert.same({ true, PLAYERS }, { load.run() })
          assert.equal(PLAYERS, with_points(1))
        end
      end)

      it("fails if the target is cleared meanwhile", function()
        must(lb:create_board("b", { operator = "add" }))
        load.prepare()
        local function clear(done) return done == 1024 and must(lb:clear_board("b")) end
        assert.is_false(fails("board_busy", "was cleared", load.run({ on_progress = clear })).retryable)
      end)

      it("counts once in a league", function()
        must(lb:create_board("b", { operator = "add", period = "week", league = { tiers = { "bronze" }, size = 30 } }))
        load.prepare()
        fails("handler_failed", "on_progress", load.run({ on_progress = function() error("stop") end }))
        must(load.run())
        must(load.run())
        for _, id in ipairs({ "p1", "p1500", "p3000" }) do
          assert.equal(1, score(lb, "b", id))
        end
      end)
    end)
  end

  it("counts once when another run finishes in the middle of it #processes", function()
    must(lb:create_board("b", { operator = "add" }))
    LOADS.merge.prepare()
    local job = stepped("lb:merge_boards('source', 'b')", { config = world.config, now = NOON })
    job:run_until(function() return with_points(1) > 0 end)
    assert.same({ true, PLAYERS, { duplicate = 1024 } }, { lb:merge_boards("source", "b") })
    must(job:finish())
    assert.same({ PLAYERS, 1 }, { with_points(1), count_marks() })
  end)

  it("makes a backup start again, so that the file has rows and their marks together", function()
    must(lb:create_board("b", { operator = "add" }))
    LOADS.merge.prepare()
    write(lb, "b", "first", 7)
    local function merge_once()
      if with_points(1) == 0 then must(lb:merge_boards("source", "b")) end
    end
    assert.equal(PLAYERS + 1, must(lb:export_board("b", path, { on_progress = merge_once })))
  end)

  for how, empty in pairs({ cleared = "clear_board", deleted = "delete_board" }) do
    it("adds a source again that was " .. how .. " and refilled", function()
      for round = 1, 3 do
        write(lb, "source", "p", 5)
        assert.same({ true, 1 }, { lb:merge_boards("source", "b", { operator = "add" }) })
        assert.equal(5 * round, score(lb, "b", "p"))
        must(lb[empty](lb, "source"))
      end
    end)
  end

  for how, empty in pairs({ deleted = "delete_board", cleared = "clear_board" }) do
    it("adds two servers' backups that are restored in turn, under a name that is " .. how .. " between", function()
      for _, server in ipairs({ "s2", "s3" }) do
        write(lb, server, server, 1)
        must(lb:export_board(server, path))
        -- As if the board were from an earlier format.
        process.write_file((process.read_file(path):gsub(',"origin":"%x+"', "")), path)
        must(lb:import_board(path, { name = "incoming" }))
        assert.same({ true, 1 }, { lb:merge_boards("incoming", "b", { operator = "add" }) })
        must(lb[empty](lb, "incoming"))
      end
      assert.equal(2, with_points(1))
    end)
  end

  it("adds a teams' ranking again once every team was cleared, and not before", function()
    local teams = { name = "war", teams = true }
    local function team(scope) return { name = "war", scope = scope } end
    must(lb:create_board("war", { teams = true }))
    for round = 1, 2 do
      write(lb, team("red"), "p", 1)
      write(lb, team("blue"), "q", 1)
      must(lb:merge_boards(teams, "b", { operator = "add" }))
      must(lb:clear_board(team("blue")))
      must(lb:merge_boards(teams, "b", { operator = "add" }))
      assert.equal(round, score(lb, "b", "red"))
      must(lb:clear_board(team("red")))
    end
  end)

  it("is written to a league again once every group was cleared, and not before", function()
    local league = { tiers = { "low", "high" }, size = 2, promote = 1 }
    must(lb:create_board("b", { operator = "add", period = "day", league = league }))
    write_csv(4, 1)
    must(lb:import_csv("b", path))
    for _, group in ipairs(must(lb:list_scopes("b"))) do
      assert.equal("duplicate", select(3, lb:import_csv("b", path))[2])
      must(lb:clear_board({ name = "b", scope = group }))
    end
    assert.same({ true, 4 }, { lb:import_csv("b", path) })
    assert.equal(1, score(lb, "b", "p1"))
  end)

  it("is not restored from a backup whose token of a clearing is no number", function()
    write(lb, "source", "p", 1)
    must(lb:merge_boards("source", "b"))
    must(lb:export_board("b", path))
    local damaged, count = process.read_file(path):gsub('("hash":"clearings"[^\n]*"value":)"0"', '%1"x"')
    assert.equal(1, count)
    process.write_file(damaged, path)
    fails("io_failed", { "line 2", "cannot hold" }, lb:import_board(path, { name = "copy" }))
  end)

  it("is another import with another id_column", function()
    process.write_file("host,guest,score\nada,bo,1", path)
    for _, column in ipairs({ "host", "guest" }) do
      must(lb:import_csv("b", path, { id_column = column, operator = "add" }))
    end
    assert.equal(2, with_points(1))
  end)

  it("keeps no id from the source in its marks", function()
    write(lb, "source", "private", 1)
    local options = { operator = "add", map_id = function() return "new" end, on_progress = error }
    fails("handler_failed", "", lb:merge_boards("source", "b", options))
    local marks = stored.dump(world.servers, "b", function(part) return part == "loads" end)["0:loads:total"]
    assert.same({ true, nil }, { next(marks):find("new") ~= nil, (next(marks):find("private")) })
  end)

  it("leaves nothing of a cleared scope that was never merged", function()
    write(lb, { name = "b", scope = "match" }, "p", 1)
    must(lb:clear_board({ name = "b", scope = "match" }))
    assert.same({}, faults.keys(world.servers, "*:clearings:*"))
  end)

  it("remembers nothing under set, update and best", function()
    for _, operator in ipairs({ "set", "update" }) do
      for _, value in ipairs({ 100, 1, 100 }) do
        write_csv(1, value)
        assert.same({ true, 1 }, { lb:import_csv("b", path, { operator = operator }) })
        assert.equal(value, score(lb, "b", "p1"))
      end
    end
    for _, value in ipairs({ 200, 300 }) do
      write(lb, "source", "p1", value)
      assert.same({ true, 1 }, { lb:merge_boards("source", "b", { operator = "best" }) })
      assert.equal(value, score(lb, "b", "p1"))
    end
    assert.equal(0, count_marks())
  end)

  it("uses an attempt for each row once, whatever the operator", function()
    must(lb:create_board("b", { max_attempts = 3 }))
    write_csv(1, 5)
    must(lb:import_csv("b", path))
    assert.same({ true, 1, { [2] = "duplicate" } }, { lb:import_csv("b", path) })
    assert.equal(1, must(lb:set_entry("b", "p1", { score = 6 })).attempts_left)
  end)

  it("is named in the history, whether it adds or not", function()
    must(lb:create_board("b", { journal_s = DAY }))
    for value, operator in ipairs({ "set", "add" }) do
      write(lb, "source", "p1", 10 * value)
      write_csv(1, value)
      must(lb:merge_boards("source", "b", { operator = operator }))
      must(lb:import_csv("b", path, { operator = operator }))
    end
    assert.same({ "import", "merge", "import", "merge" }, support.column(must(lb:history("b", "p1")), "cause"))
  end)
end)

describe("when Redis goes back on what made the marks of a merge needless #processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:create_board("b", { operator = "add" }))
    support.fill(lb, "source", PLAYERS, function() return 1 end)
    fails("handler_failed", "", lb:merge_boards("source", "b", { on_progress = error }))
    raw(server, "SAVE")
  end)

  local function part(name)
    return stored.dump({ server }, "b", function(other) return other == name end)
  end

  for call, is_far_enough in pairs({
    ["lb:clear_board('b')"] = function() return part("clearings")["0:clearings:total"][""] ~= "0" end,
    ["lb:merge_boards('source', 'b')"] = function()
      return raw(server, "ZLEXCOUNT", raw(server, "KEYS", "*:loads:*")[1], "[f", "(g") > 0
    end,
  }) do
    it(call .. " fails and leaves them, so that nobody is doubled", function()
      local job = stepped(call, { config = server.config })
      job:run_until(is_far_enough)
      server:restart()
      fails("lb_query_failed", "lost", job:finish())
      must(lb:merge_boards("source", "b"))
      assert.equal(PLAYERS, must(lb:count("b", { min = 1, max = 1 })))
    end)
  end
end)
