local support = require("spec.support")

local fails, must, ids = support.fails, support.must, support.ids

describe("values", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  local function round_trip(board, fields)
    must(lb:set_entry(board, "p", fields))
    return must(lb:get_entry(board, "p")).fields
  end

  for layout, more in pairs({ packed = {}, wide = { tiebreak = "earliest" } }) do
    it("keep any finite double on a " .. layout .. " board", function()
      must(lb:create_board("b", more))
      for _, score in ipairs({
        0.1,
        -0.1,
        1e-300,
        5e-324,
        1e-20,
        1 / 3,
        2 ^ 53,
        -2 ^ 53,
        2 ^ 60,
        2 ^ 63,
        1e300,
        1.7976931348623157e308,
        -1.7976931348623157e308,
      }) do
        assert.equal(score, round_trip("b", { score = score }).score)
      end
      assert.equal(math.huge, 1 / round_trip("b", { score = -1 / math.huge }).score)
      assert.equal("3", tostring(round_trip("b", { score = 3.0 }).score))
      for _, score in ipairs({ 0 / 0, math.huge, -math.huge }) do
        fails("out_of_range", { "score", "finite" }, lb:set_entry("b", "p", { score = score }))
      end
      if support.has_integers then
        fails("out_of_range", "int64", lb:set_entry("b", "p", { score = math.tointeger(2 ^ 53) + 1 }))
      end
      assert.equal(3, support.score(lb, "b", "p"))
    end)
  end

  it("are never wrapped or rounded into a packed field", function()
    must(lb:create_board("b", { fields = { "score", { name = "time", order = "asc" } } }))
    assert.same({ score = -2 ^ 37, time = 65535 }, round_trip("b", { score = -2 ^ 37, time = 65535 }))
    assert.same({ score = 2 ^ 37 - 1, time = 0 }, round_trip("b", { score = 2 ^ 37 - 1, time = 0 }))
    assert.same({ score = 1, time = 0 }, round_trip("b", { score = true, time = false }))
    fails("out_of_range", { '"time"', "0 to 65535", "alter_board" }, lb:set_entry("b", "p", { time = 65536 }))
    for _, fields in ipairs({ { time = -1 }, { time = 1.5 }, { score = 2 ^ 37 }, { score = 0.5 } }) do
      fails("out_of_range", "does not fit", lb:set_entry("b", "p", support.merged({ time = 1 }, fields)))
    end
    fails("invalid_args", "string", lb:set_entry("b", "p", { score = "12", time = 1 }))
    fails("invalid_args", { "Score", "score, time" }, lb:set_entry("b", "p", { Score = 12 }))
  end)

  it("of type int64 are exact", function()
    must(lb:create_board("b", support.layouts.wide))
    support.write(lb, "b", "z", "1009651914519660511", "a", "1009651914519660512", "min", "-9223372036854775808")
    local top = must(lb:top_n("b", 3))
    assert.same({ "a", "z", "min" }, support.column(top, "player_id"))
    assert.same(
      { "1009651914519660512", "1009651914519660511", "-9223372036854775808" },
      { tostring(top[1].fields.score), tostring(top[2].fields.score), tostring(top[3].fields.score) }
    )
    assert.equal(support.has_integers and "number" or "string", type(top[1].fields.score))
    assert.equal(5, round_trip("b", { score = "5" }).score)
    fails("out_of_range", "int64", lb:set_entry("b", "p", { score = "9223372036854775808" }))
    fails("out_of_range", "decimal strings", lb:set_entry("b", "p", { score = 2 ^ 60 }))
    assert.equal(1, must(lb:count("b", { min = "1009651914519660512" })))
  end)

  it("order by each field's own direction", function()
    for name, time in pairs({
      packed = { name = "time", order = "asc" },
      wide = { name = "time", order = "asc", type = "number" },
    }) do
      must(lb:create_board(name, { fields = { "score", time } }))
      must(lb:set_entry(name, "a", { score = 100, time = 30 }))
      must(lb:set_entry(name, "b", { score = 100, time = 20 }))
      must(lb:set_entry(name, "c", { score = 99, time = 1 }))
      assert.same({ "b", "a", "c" }, ids(lb:top_n(name, 3)))
    end
  end)

  describe("of ids", function()
    it("are one player as an integer, a float or a string", function()
      support.write(lb, "b", 42, 1, 42.0, 2, "42", 3)
      assert.same({ { player_id = "42", rank = 1, fields = { score = 3 } } }, must(lb:top_n("b", 5)))
    end)

    it("stay apart beyond 2^53, where a float is refused", function()
      support.write(lb, "b", "76561198198173471", 1, "76561198198173472", 2)
      assert.equal(2, must(lb:count("b")))
      for _, id in ipairs({ 76561198198173472.0, 1.5, "", ("x"):rep(257) }) do
        fails("invalid_args", "player_id", lb:set_entry("b", id, { score = 1 }))
      end
    end)
  end)

  describe("that are cjson.null", function()
    local null = require("cjson").null

    it("are JSON null inside data, and come back as nil", function()
      must(lb:set_entry("b", "p", { score = 1 }, { data = { guild = null, slots = { 1, null, 3 } } }))
      assert.same({ slots = { 1, nil, 3 } }, must(lb:get_entry("b", "p")).data)
      local path = os.tmpname()
      finally(function() os.remove(path) end)
      must(lb:export_board("b", path))
      assert.matches('{"guild":null,"slots":[1,null,3]}', require("spec.support.process").read_file(path), 1, true)
    end)

    it("are an absent option", function()
      must(lb:create_board("plain", null))
      must(lb:create_board("b", { period = null, fields = { { name = "score", order = null } } }))
      must(lb:set_entry("b", "p", { score = 1 }, { data = "kept" }))
      local options = { operator = null, data = null, request_id = null, with_rank = null }
      must(lb:set_entry({ name = "b", scope = null, period = null }, "p", { score = 2 }, options))
      must(lb:set_entries("b", { { player_id = "p", fields = { score = 3 }, data = null } }, null))
      local page = must(lb:page("b", { cursor = null, limit = null }))
      assert.same({ { player_id = "p", rank = 1, fields = { score = 3 }, data = "kept" } }, page.entries)
      must(lb:set_data("b", "p", null))
      assert.is_nil(must(lb:get_entry("b", "p")).data)
      must(lb:set_time(null))
      must(lb:flush(null))
      local _, err = require("shield.leaderboard.redis")(support.merged(server.config, { db = null }))
      fails("invalid_config", "db has no value", false, err)
    end)

    it("are no timeout, and a yielding ticket still yields", function()
      local yielding = require("shield.leaderboard.redis")(server.config):yielding(function() server:resume() end)
      server:pause()
      finally(function() server:resume() end)
      must(must(yielding.async:ping()):wait(null))
    end)

    it("are refused where a value is needed", function()
      fails("invalid_args", { "score", "not null" }, lb:set_entry("b", "p", { score = null }))
      fails("invalid_args", { "player_id", "not null" }, lb:set_entry("b", null, { score = 1 }))
      fails("invalid_args", "oprator", lb:set_entry("b", "p", { score = 1 }, { oprator = null }))
    end)
  end)

  if rawget(_G, "jit") then
    describe("that are LuaJIT's 64-bit integers", function()
      local function literal(text) return assert(loadstring("return " .. text))() end

      it("are exact ids", function()
        local id, largest = literal("76561198000000001ULL"), literal("18446744073709551615ULL")
        support.write(lb, "b", "76561198000000001", 1, id, 4, largest, 3, literal("-5LL"), 2)
        assert.same({ "76561198000000001", "18446744073709551615", "-5" }, ids(lb:top_n("b", literal("9LL"))))
        assert.same({ "76561198000000001" }, ids(lb:among("b", { id })))
        must(lb:set_entry({ name = "b", scope = id }, "p", { score = 1 }, { request_id = id }))
        assert.same({ "76561198000000001" }, must(lb:list_scopes("b")))
      end)

      it("are exact in fields, bounds and data", function()
        local odd = literal("9007199254740993LL")
        must(lb:create_board("b", support.layouts.wide))
        must(lb:set_entry("b", "p", { score = odd }, { data = { odd } }))
        local entry = must(lb:get_entry("b", "p"))
        assert.same({ "9007199254740993", "9007199254740993" }, { entry.fields.score, entry.data[1] })
        assert.same({ 1, 0 }, { must(lb:count("b", { min = odd })), must(lb:count("b", { min = odd + 1 })) })
        assert.equal(5, round_trip("plain", { score = literal("5ULL") }).score)
      end)

      it("are refused where they do not fit, as is other cdata", function()
        local large = literal("9223372036854775808ULL")
        must(lb:create_board("b", support.layouts.wide))
        fails("out_of_range", "9223372036854775808", lb:set_entry("b", "p", { score = large }))
        fails("out_of_range", "int64", lb:set_entry("plain", "p", { score = literal("9007199254740993LL") }))
        fails("invalid_args", { "data.n", "string" }, lb:set_entry("b", "p", { score = 1 }, { data = { n = large } }))
        local ffi = require("ffi")
        local raising = ffi.metatype("struct { int x; }", { __tostring = error })
        for _, other in ipairs({ ffi.new("int64_t[1]"), ffi.typeof("int64_t"), literal("1i"), raising() }) do
          fails("invalid_args", { "player_id", "cdata" }, lb:set_entry("b", other, { score = 1 }))
        end
      end)
    end)
  end

  describe("of data", function()
    local function nested(depth) return depth == 0 and "leaf" or { nested(depth - 1) } end

    it("round-trip", function()
      local large = support.has_integers and { math.maxinteger, math.mininteger } or { 2 ^ 53, 1e18 }
      for _, data in ipairs({
        "",
        0,
        false,
        0.1,
        1e-300,
        {},
        large,
        nested(16),
        ("x"):rep(16382),
        { name = 'Zoë 玩家 😀 \0\n"\\', empty = {}, list = { 1, { a = { {}, {} } }, true }, ["1"] = "text key" },
      }) do
        must(lb:set_entry("b", "p", { score = 1 }, { data = data }))
        assert.same(data, must(lb:get_entry("b", "p")).data)
        assert.same(data, must(lb:top_n("b", 1))[1].data)
      end
      must(lb:set_entry("b", "p", { score = 1 }, { data = 2.0 }))
      assert.equal(tostring(2.0), tostring(must(lb:get_entry("b", "p")).data))
    end)

    it("are refused by name where JSON cannot hold them", function()
      local cycle, bomb = { inner = {} }, { 1 }
      cycle.inner.back = cycle
      for _ = 1, 15 do
        bomb = { bomb, bomb, bomb, bomb, bomb, bomb, bomb, bomb }
      end
      for _, case in ipairs({
        { { "data.inner.back", "cycle" }, cycle },
        { { "data.list[2]", "function" }, { list = { 1, print } } },
        { "mixed keys", { 1, name = "x" } },
        { "holes", { [1] = 1, [3] = 3 } },
        { "as a key", { [true] = 1 } },
        { { "data.name", "UTF-8" }, { name = "\255" } },
        { "key that is not UTF-8", { ["\255"] = 1 } },
        { "NaN", { 0 / 0 } },
        { "userdata", io.stdout },
        { "16 levels", nested(17) },
        { "16384 bytes", ("x"):rep(16383) },
        { "16384 bytes", bomb },
      }) do
        fails("invalid_args", case[1], lb:set_entry("b", "p", { score = 1 }, { data = case[2] }))
      end
      assert.equal(0, must(lb:count("b")))
    end)

    it("reach a process that has so far seen none", function()
      support.write(lb, "b", "p", 1)
      assert.is_nil(must(lb:top_n("b", 1))[1].data)
      must(lb:set_data("b", "p", "Ann"))
      assert.equal("Ann", must(lb:top_n("b", 1))[1].data)
      must(lb:set_data("b", "p", nil))
      assert.is_nil(must(lb:top_n("b", 1))[1].data)
    end)

    it("come with all 10,000 entries of the longest read", function()
      local rows = {}
      for n = 1, 10000 do
        rows[n] = { player_id = n, fields = { score = -n }, data = n % 3 > 0 and n or nil }
      end
      must(lb:set_entries("b", rows))
      for n, entry in ipairs(must(lb:top_n("b", 10000))) do
        rows[n].back = entry.data
      end
      for _, row in ipairs(rows) do
        assert(row.back == row.data)
      end
    end)
  end)
end)
