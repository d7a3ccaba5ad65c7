local faults = require("spec.support.faults")
local support = require("spec.support")

local fails, must, raw, ids = support.fails, support.must, support.raw, support.ids
local TWO = { fields = { { name = "score", order = "desc" }, { name = "level", order = "desc" } } }

describe("boards", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  describe("layout", function()
    local function bits(name, n) return { name = name, bits = n } end
    local cases = {
      { "packed", {} },
      { "packed", { fields = { "a", "b", "c" } } },
      { "packed", { fields = { { name = "a", type = "number" } } } },
      { "packed", { fields = { bits("a", 20), bits("b", 20), bits("c", 12), bits("d", 1) } } },
      { "packed", { fields = { "a", bits("b", 8) }, ranking = "dense", period = "day", max_entries = 5 } },
      { "wide", { fields = { "a", "b", "c", "d" } } },
      { "wide", { fields = { "a", { name = "b", type = "number" } } } },
      { "wide", { fields = { bits("a", 30), bits("b", 24) } } },
      { "wide", { fields = { "a", bits("b", 50) } } },
      { "wide", { fields = { { name = "a", type = "int64" } } } },
      { "wide", { tiebreak = "latest" } },
      { "wide", { shards = 2 } },
    }
    for index, case in ipairs(cases) do
      it(("is %s for definition %d, whose description creates the same board"):format(case[1], index), function()
        must(lb:create_board("b", case[2]))
        must(lb:set_entry("b", "p", { [case[2].fields and "a" or "score"] = 0 }))
        local described = must(lb:describe_board("b"))
        assert.equal(case[1], described.layout)
        must(lb:create_board("b", described.definition))
        assert.same(described, must(lb:describe_board("b")))
      end)
    end

    it("gives packed fields Shield's ranges, and the first the rest", function()
      must(lb:create_board("two", TWO))
      must(lb:create_board("three", { fields = { "a", "b", "c" } }))
      assert.same(
        { score = { min = -2 ^ 37, max = 2 ^ 37 - 1 }, level = { min = 0, max = 65535 } },
        must(lb:describe_board("two")).ranges
      )
      assert.same({ min = -2 ^ 21, max = 2 ^ 21 - 1 }, must(lb:describe_board("three")).ranges.a)
    end)

    it("stores Shield's score in one ZSET at the board's name", function()
      must(lb:create_board("lb:global", TWO))
      must(lb:set_entry("lb:global", "player:1", { score = 12500, level = 47 }))
      assert.same({ "player:1", "819200047" }, raw(server, "ZRANGE", "lb:global", 0, -1, "WITHSCORES"))
    end)
  end)

  describe("a definition", function()
    it("takes bare names, dir, sort and words in any case", function()
      must(lb:create_board("b", { fields = { "a", { name = "b", dir = "ASC" } }, sort = "Asc", operator = "BEST" }))
      local definition = must(lb:describe_board("b")).definition
      assert.same({ { name = "a", order = "asc" }, { name = "b", order = "asc" } }, definition.fields)
      assert.equal("best", definition.operator)
    end)

    it("is refused by name when wrong, and nothing is stored", function()
      local seventeen = {}
      for n = 1, 17 do
        seventeen[n] = "f" .. n
      end
      for _, case in ipairs({
        { { "feilds", "fields, sort" }, { feilds = {} } },
        { { "fields[1]", "ordr" }, { fields = { { name = "a", ordr = "asc" } } } },
        { { "upward", "desc, asc" }, { fields = { { name = "a", order = "upward" } } } },
        { "fields[1].name is missing", { fields = { { order = "asc" } } } },
        { "repeats the name", { fields = { "a", "a" } } },
        { "the limit is 16", { fields = seventeen } },
        { "bits", { fields = { { name = "a", bits = 64 } } } },
        { "cannot be combined", { fields = { { name = "a", bits = 8, type = "int64" } } } },
        { "must be a list", { fields = { name = "a" } } },
        { { "shards", "1024" }, { shards = 1025 } },
        { "spare_factor", { max_entries = 5, spare_factor = 1.5 } },
        { "a function", { operator = print } },
      }) do
        fails("invalid_args", case[1], lb:create_board("b", case[2]))
      end
      fails("unsupported", "dense", lb:create_board("b", { shards = 2, ranking = "dense" }))
      assert.equal(0, raw(server, "DBSIZE"))
    end)

    it("is replaced while the board is empty, and conflicts once it is not", function()
      must(lb:create_board("b", TWO))
      must(lb:create_board("b", { fields = { "kills" }, shards = 3 }))
      must(lb:set_entry({ name = "b", scope = 7 }, "p", { kills = 1 }))
      fails("board_conflict", { "shards is stored as 3, not 1", "kills" }, lb:create_board("b", TWO))
      must(lb:set_entry("b", "p", { kills = 2 }))
    end)

    it("is not replaced under a hidden entry", function()
      support.write(lb, "b", "cheat", 1)
      must(lb:ban_player("b", "cheat"))
      fails("board_conflict", "fields", lb:create_board("b", TWO))
    end)

    it("in a newer format is not touched", function()
      support.write(lb, "b", "p", 1)
      local root = raw(server, "KEYS", "*:root")[1]
      raw(server, "SET", root, '{"format":4,"anything":"else"}')
      local other = support.open(server.config)
      fails("board_conflict", { "format 4", "upgrade" }, other:top_n("b", 1))
      fails("board_conflict", "format 4", other:set_entry("b", "p", { score = 2 }))
      fails("board_conflict", "format 4", other:delete_board("b"))
      assert.equal("1", raw(server, "ZSCORE", "b", "p"))
    end)
  end)

  describe("a board that was never created", function()
    it("reads as empty, and stores nothing until it is written", function()
      assert.same({}, must(lb:top_n("b", 5)))
      assert.is_nil(must(lb:describe_board("b")))
      assert.is_false(must(lb:remove_entry("b", "p")))
      must(lb:clear_board("b"))
      must(lb:delete_board("b"))
      fails("invalid_args", { "kills", "score" }, lb:set_entry("b", "p", { kills = 1 }))
      assert.equal(0, raw(server, "DBSIZE"))
      support.write(lb, "b", "p", 1.5)
      assert.same({ { name = "score", order = "desc" } }, must(lb:describe_board("b")).definition.fields)
    end)

    it("is refused on a strict instance", function()
      local strict = support.open(server.config, { strict = true })
      fails("board_not_found", "arnea", strict:set_entry("arnea", "p", { score = 1 }))
      fails("board_not_found", "arnea", strict:top_n("arnea", 1))
      fails("board_not_found", "arnea", strict:alter_board("arnea", {}))
      assert.equal(0, raw(server, "DBSIZE"))
      must(lb:create_board("arena"))
      support.write(strict, "arena", "p", 1)
    end)
  end)

  describe("a ZSET with no definition", function()
    before_each(function() raw(server, "ZADD", "old", 819200047, "p1", 65537, "p2", 65537, "p3") end)

    it("is read as the default board, and not written", function()
      assert.equal(819200047, support.score(lb, "old", "p1"))
      fails("board_conflict", "adopt", lb:set_entry("old", "p1", { score = 1 }))
      fails("board_conflict", "adopt", lb:remove_entry("old", "p1"))
      fails("board_conflict", "adopt", lb:clear_board("old"))
      assert.equal(3, raw(server, "ZCARD", "old"))
    end)

    it("is adopted by a definition that Shield would store the same way", function()
      must(lb:create_board("old", TWO))
      assert.same({ score = 12500, level = 47 }, must(lb:get_entry("old", "p1")).fields)
      must(lb:set_entry("old", "p4", { score = 2 }))
    end)

    it("is not adopted if a score is no value of the fields", function()
      for score, definition in pairs({ [1.5] = TWO, [1e18] = TWO, inf = {} }) do
        raw(server, "ZADD", "old", tostring(score), "odd")
        fails("board_conflict", { '"odd"', "cannot be adopted" }, lb:create_board("old", definition))
        assert.is_nil(must(lb:describe_board("old")))
      end
    end)

    it("is adopted with dense ranks", function()
      must(lb:create_board("old", support.merged(TWO, { ranking = "dense" })))
      must(lb:set_entry("old", "p4", { score = 0 }))
      assert.equal(3, must(lb:get_rank("old", "p4")))
    end)

    it("is not adopted by any other", function()
      for _, definition in ipairs({
        { period = "day" },
        { shards = 2 },
        { fields = { "a", { name = "b", order = "asc" } } },
        { fields = { "a", { name = "b", bits = 8 } } },
      }) do
        fails("board_conflict", { "adopt it first", "alter_board" }, lb:create_board("old", definition))
      end
    end)

    it("is not led into an adoption that would rewrite scores which were packed by hand", function()
      local warning = "Shield's packing only"
      fails("board_conflict", warning, lb:create_board("old", { fields = { "score", { name = "time", bits = 34 } } }))
      must(lb:create_board("old", TWO))
      fails("board_conflict", { warning, "destroy" }, lb:create_board("old"))
    end)

    it("gives an error, not a wrong value, where a score cannot be decoded", function()
      must(lb:create_board("old", TWO))
      raw(server, "ZADD", "old", 1.5, "odd")
      fails("lb_query_failed", "odd", lb:top_n("old", 10))
      must(lb:remove_entry("old", "odd"))
      assert.equal(3, #must(lb:top_n("old", 10)))
    end)
  end)

  it("leaves a key of another type alone", function()
    raw(server, "SET", "taken", "precious")
    fails("board_conflict", "taken", lb:set_entry("taken", "p", { score = 1 }))
    fails("lb_query_failed", "WRONGTYPE", lb:top_n("taken", 1))
    must(lb:delete_board("taken"))
    must(lb:create_board("taken", { shards = 2 }))
    fails("board_conflict", "taken", lb:alter_board("taken", {}))
    must(lb:delete_board("taken"))
    assert.equal("precious", raw(server, "GET", "taken"))
  end)

  it("keeps apart boards whose names look like each other's keys", function()
    local names = { "a", "a:", "a:1", "{a}", "a*", "1:a", "a\0b", "\255", "排行", ("n"):rep(512) }
    for index, name in ipairs(names) do
      must(lb:create_board(name, { tiebreak = "earliest" }))
      support.write(lb, name, "p", index)
    end
    must(lb:delete_board("a*"))
    must(lb:delete_board("*"))
    for index, name in ipairs(names) do
      assert.equal(name ~= "a*" and index or nil, support.score(lb, name, "p"))
    end
    assert.same({ "1:a", "a", "a\0b", "a:", "a:1", ("n"):rep(512), "{a}", "排行", "\255" }, must(lb:list_boards()))
    fails("invalid_args", "512", lb:create_board(("n"):rep(513)))
    must(lb:set_entry({ name = "a", scope = ("s"):rep(512) }, "p", { score = 0 }))
    fails("invalid_args", "512", lb:set_entry({ name = "a", scope = ("s"):rep(513) }, "p", { score = 0 }))
    fails("invalid_args", "__slb:", lb:create_board("__slb:boards"))
  end)

  for layout, definition in pairs(support.layouts) do
    it("clears one " .. layout .. " ranking, and deletes every key", function()
      must(lb:create_board("b", definition))
      for scope = 1, 600 do
        must(lb:set_entry({ name = "b", scope = scope }, "p", { score = 1 }, { data = "x" }))
      end
      must(lb:set_entry("b", "p", { score = 1 }, { data = "x", request_id = "r" }))
      must(lb:ban_player("b", "q"))
      must(lb:clear_board("b"))
      assert.same({}, ids(lb:top_n("b", 5)))
      assert.same({ "p" }, ids(lb:top_n({ name = "b", scope = 1 }, 5)))
      support.write(lb, "b", "p", 2)
      assert.is_nil(must(lb:get_entry("b", "p")).data)
      must(must(lb.async:set_entry("b", "r", { score = 1 })):wait())
      must(lb:close_board("b"))
      must(lb:delete_board("b"))
      assert.same({}, faults.remains({ server }))
    end)
  end

  it("frees a large board in the background", function()
    for _, remove in ipairs({ "clear_board", "delete_board" }) do
      support.fill(lb, "b", 5000)
      raw(server, "CONFIG", "RESETSTAT")
      must(lb[remove](lb, "b"))
      support.eventually(function() return raw(server, "INFO", "memory"):find("lazyfreed_objects:[1-9]") end)
      assert.equal(0, raw(server, "EXISTS", "b"))
    end
  end)
end)
