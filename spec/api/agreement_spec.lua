local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local fails, must, raw = support.fails, support.must, support.raw
local OLD = { fields = { "score", "level" } }
local NEW = { fields = { "level", { name = "score", order = "asc" }, "time" } }

describe("two processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  local function elsewhere(code, given)
    return process.run(code, support.merged({ config = server.config }, given or {}))
  end

  it("agree when one never calls create_board", function()
    must(lb:create_board("b", NEW))
    must(lb:set_entry("b", "mine", { level = 3, score = 10, time = 7 }))
    assert.equal(
      "3 10 7",
      elsewhere([[
      must(lb:set_entry("b", "theirs", { level = 3, score = 9 }))
      local fields = must(lb:get_entry("b", "mine")).fields
      print(("%d %d %d"):format(fields.level, fields.score, fields.time))]])
    )
    assert.same({ "theirs", "mine" }, support.ids(lb:top_n("b", 5)))
  end)

  for _, change in ipairs({ "delete_board('b')", "alter_board('b', given.new)" }) do
    describe("when one has an outdated definition, after " .. change, function()
      before_each(function()
        must(lb:create_board("b", OLD))
        must(lb:set_entry("b", "theirs", { score = 0 }))
        elsewhere("must(lb:" .. change .. [[)
          must(lb:create_board("b", given.new))
          must(lb:set_entry("b", "theirs", { level = 3, score = 10, time = 7 }))]], { new = NEW })
      end)

      it(
        "it does not decode with it",
        function() assert.same({ level = 3, score = 10, time = 7 }, must(lb:top_n("b", 1))[1].fields) end
      )

      it("it does not write with it", function()
        must(lb:set_entry("b", "mine", { level = 3, score = 9 }))
        assert.equal(("%.0f"):format(3 * 2 ^ 32 + (65535 - 9) * 2 ^ 16), raw(server, "ZSCORE", "b", "mine"))
      end)

      it(
        "it does not refuse by it",
        function() must(lb:set_entry("b", "mine", { score = 1, time = 1, level = 70000 })) end
      )

      it(
        "it is refused by the new one",
        function() fails("out_of_range", "score", lb:set_entry("b", "mine", { score = 70000 })) end
      )

      it("it goes on working after its own create_board conflicts", function()
        fails("board_conflict", "fields", lb:create_board("b", OLD))
        assert.equal(10, support.score(lb, "b", "theirs"))
      end)
    end)
  end

  it("notice a board that was created after they read it as absent", function()
    assert.same({}, must(lb:top_n("b", 1)))
    elsewhere(
      [[must(lb:create_board("b", given.new)) must(lb:set_entry("b", "p", { score = 1, time = 7 }))]],
      { new = NEW }
    )
    assert.equal(7, must(lb:top_n("b", 1))[1].fields.time)
  end)

  for loss, lose in pairs({
    ["a flush"] = function() raw(server, "FLUSHALL") end,
    ["a restart"] = function() server:restart() end,
  }) do
    for _, shards in ipairs({ 1, 4 }) do
      it(("store a definition of %d shards again after %s"):format(shards, loss), function()
        elsewhere("must(lb:create_board('b', given.new))", { new = support.merged(NEW, { shards = shards }) })
        must(lb:set_entry("b", "lost", { score = 1, time = 1 }))
        lose()
        assert.same({}, must(lb:top_n("b", 5)))
        must(lb:set_entry("b", "p", { score = 1, time = 7 }))
        assert.equal("7", elsewhere([[print(("%d"):format(must(lb:get_entry("b", "p")).fields.time))]]))
        assert.same({ "b" }, must(lb:list_boards()))
      end)
    end
  end

  it("follow whichever stored its definition first after a flush", function()
    must(lb:create_board("b", OLD))
    raw(server, "FLUSHALL")
    elsewhere(
      "must(lb:create_board('b', given.new)) must(lb:set_entry('b', 'p', { score = 1, time = 7 }))",
      { new = NEW }
    )
    must(lb:set_entry("b", "q", { score = 1 }))
    assert.same({ level = 0, score = 1, time = 0 }, must(lb:get_entry("b", "q")).fields)
  end)

  it("remember a definition that was declared while Redis was down", function()
    server:kill()
    fails("connection_failed", "refused", lb:create_board("b", NEW))
    server:restart()
    must(lb:set_entry("b", "p", { score = 1, time = 7 }))
    assert.equal(3, #must(lb:describe_board("b")).definition.fields)
  end)

  it("take back their own ZSET when its definition is lost", function()
    local mixed = { fields = { "score", { name = "time", order = "asc" } } }
    must(lb:create_board("own", mixed))
    must(lb:set_entry("own", "p", { score = 5, time = 3 }))
    raw(server, "DEL", support.unpack(raw(server, "KEYS", "__slb:*")))
    must(lb:create_board("own", mixed))
    assert.same({ score = 5, time = 3 }, must(lb:get_entry("own", "p")).fields)
  end)

  it("go by a definition that is still queued, but not by one that was refused", function()
    local plain = require("shield.leaderboard.redis")(server.config)
    server:kill()
    local created = must(plain.async:create_board("queued", NEW))
    support.sleep(0.5)
    server:restart()
    must(plain:set_entry("queued", "p", { score = 1, time = 7 }))
    must(created:wait())
    raw(server, "ZADD", "theirs", 5, "p")
    fails("board_conflict", "adopt", must(plain.async:create_board("theirs", { shards = 2 })):wait())
    assert.equal(5, support.score(plain, "theirs", "p"))
  end)

  it("all succeed in creating and writing one board at once #processes", function()
    process.finish_all(process.start_many(
      6,
      [[
      for n = 1, 20 do
        must(lb:create_board("b" .. n, { shards = 4, operator = "add" }))
        must(lb:set_entry("b" .. n, "p", { score = 1 }))
      end]],
      { config = server.config }
    ))
    for n = 1, 20 do
      assert.equal(6, support.score(lb, "b" .. n, "p"))
    end
  end)

  it("never misread an entry while one keeps replacing the board #processes", function()
    local flipper = process.start(
      [[
      for n = 1, 60 do
        must(lb:delete_board("b"))
        lb:create_board("b", n % 2 == 0 and given.old or given.new)
      end
      must(lb:set_entry("done", "p", { score = 0 }))]],
      { config = server.config, old = OLD, new = NEW }
    )
    local seen = 0
    repeat
      lb:set_entry("b", "p", { score = 11, level = 22 })
      local ok, entry = lb:get_entry("b", "p")
      if ok and entry then
        assert.same({ 11, 22 }, { entry.fields.score, entry.fields.level })
        seen = seen + 1
      end
    until must(lb:count("done")) == 1 and (seen > 0 or not must(lb:describe_board("b")).ranges.level)
    flipper:finish()
  end)
end)

describe("a job whose board gets a new definition at any of its requests #processes", function()
  local NOON, DAY = 4102920000, 86400
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  for job, call in pairs({
    settle = 'lb:settle("b", function() end, { snapshots = false })',
    maintain = 'lb:maintain("b")',
  }) do
    it("goes on under that: " .. job, function()
      local definition = { period = "day", snapshots = job == "maintain" and { every = "day" } or nil }
      for requests = 0, math.huge do
        support.raw(server, "FLUSHALL")
        support.must(lb:set_time(NOON))
        support.must(lb:create_board("b", definition))
        support.write(lb, "b", "p", 1)
        local worker = stepped("lb:set_time(given.now) and true, select(2, " .. call .. ")", {
          config = server.config,
          now = NOON + DAY,
        })
        local is_stalled = worker:run_to(requests)
        support.must(lb:alter_board("b", support.merged(definition, { cache_ms = 1 })))
        local _, result = worker:finish()
        assert.is_nil(type(result) == "table" and result.message or nil)
        if not is_stalled then break end
      end
    end)
  end
end)
