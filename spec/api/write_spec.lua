local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, ids, score, write = support.fails, support.must, support.ids, support.score, support.write

describe("writing", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  for layout, more in pairs({ packed = {}, wide = { tiebreak = "earliest" }, sharded = { shards = 3 } }) do
    describe("to a " .. layout .. " board", function()
      local function create(definition) must(lb:create_board("b", support.merged(more, definition))) end
      local function submit(fields, options) return must(lb:set_entry("b", "p", fields, options)) end

      it("set replaces every field, and update only those given", function()
        create({ fields = { "score", "level" } })
        assert.same(
          { status = "updated", period = "total", fields = { score = 1, level = 2 } },
          submit({ score = 1, level = 2 })
        )
        assert.equal("unchanged", submit({ score = 1, level = 2 }).status)
        assert.same({ score = 3, level = 2 }, submit({ score = 3 }, { operator = "update" }).fields)
        assert.same({ score = 3, level = 0 }, submit({ score = 3 }).fields)
      end)

      it("best keeps the better whole entry, with its data", function()
        create({ fields = { "score", "level" }, operator = "best" })
        submit({ score = 10, level = 1 }, { data = "first" })
        assert.same(
          { status = "unchanged", period = "total", fields = { score = 10, level = 1 } },
          submit({ score = 5, level = 9 }, { data = "second" })
        )
        assert.same({ score = 10, level = 2 }, submit({ score = 10, level = 2 }).fields)
        assert.equal("first", must(lb:get_entry("b", "p")).data)
      end)

      it("each field may have its own operator", function()
        create({
          fields = {
            { name = "points", operator = "add" },
            { name = "level", operator = "set" },
            { name = "lap", order = "asc", operator = "best" },
          },
        })
        submit({ points = 5, level = 9, lap = 60 })
        assert.same({ points = 3, level = 2, lap = 60 }, submit({ points = -2, level = 2, lap = 61 }).fields)
        assert.same({ points = 3, level = 2, lap = 59 }, submit({ lap = 59 }).fields)
        assert.same({ points = 1, level = 0, lap = 70 }, submit({ points = 1, lap = 70 }, { operator = "set" }).fields)
      end)

      it("refuses a best time that is missing, which would be an unbeatable 0", function()
        local lap = { name = "lap", order = "asc" }
        create({ fields = { lap, "level" }, operator = "best" })
        for _, fields in ipairs({ {}, { level = 1 } }) do
          fails("invalid_args", '"lap" is missing', lb:set_entry("b", "p", fields))
        end
        fails("invalid_args", "row 1", lb:set_entries("b", { { player_id = "p", fields = {} } }))
        create({ fields = { support.merged(lap, { operator = "best" }), "level" } })
        fails("invalid_args", '"lap" is missing', lb:set_entry("b", "p", { level = 1 }))
        must(lb:set_entry("b", "p", { lap = 60 }))
        assert.same({ lap = 60, level = 2 }, must(lb:set_entry("b", "p", { level = 2 })).fields)
      end)

      it("a field's best that loses keeps the data", function()
        create({ fields = { { name = "lap", order = "asc", operator = "best" } } })
        submit({ lap = 50 }, { data = "fast" })
        assert.equal("unchanged", submit({ lap = 90 }, { data = "slow" }).status)
      end)

      it("add is exact or out_of_range, and then changes nothing", function()
        create({
          fields = { { name = "score", bits = 20 }, { name = "deaths", bits = 8, order = "asc" } },
          operator = "add",
        })
        fails("out_of_range", "deaths", lb:set_entry("b", "p", { deaths = -1 }))
        submit({ score = 1, deaths = 255 })
        fails(
          "out_of_range",
          { "the sum", "deaths", "0 to 255" },
          lb:set_entry("b", "p", { score = 1, deaths = 1 }, { request_id = 1 })
        )
        assert.same({ score = 2, deaths = 0 }, submit({ score = 1, deaths = -255 }, { request_id = 1 }).fields)
      end)

      it("add on a number keeps integers exact and adds fractions as doubles", function()
        create({ operator = "add" })
        submit({ score = 0.1 })
        assert.equal(0.1 + 0.2, submit({ score = 0.2 }).fields.score)
        assert.equal(0.1 + 0.2 - 7, submit({ score = -7 }).fields.score)
        submit({ score = 2 ^ 53 - 1 }, { operator = "set" })
        assert.equal(2 ^ 53, submit({ score = 1 }).fields.score)
        fails("out_of_range", "the sum", lb:set_entry("b", "p", { score = 1 }))
        submit({ score = 1e308 }, { operator = "set" })
        fails("out_of_range", "the sum", lb:set_entry("b", "p", { score = 1e308 }))
      end)

      it("a request id counts once for each player and scope", function()
        create({ operator = "add" })
        submit({ score = 1 })
        assert.equal("updated", submit({ score = 1 }, { request_id = "m7" }).status)
        assert.same(
          { status = "duplicate", period = "total", fields = { score = 2 } },
          submit({ score = 1 }, { request_id = "m7" })
        )
        assert.equal("updated", must(lb:set_entry("b", "q", { score = 1 }, { request_id = "m7" })).status)
        assert.equal(
          "updated",
          must(lb:set_entry({ name = "b", scope = 1 }, "p", { score = 0 }, { request_id = "m7" })).status
        )
      end)

      it("with_rank gives the rank before and after", function()
        create({})
        write(lb, "b", "a", 30, "b", 20)
        local first, second = submit({ score = 10 }, { with_rank = true }), submit({ score = 40 }, { with_rank = true })
        assert.same({ 0, 3, 3, 1 }, { first.previous_rank, first.rank, second.previous_rank, second.rank })
      end)

      it("eight processes at once give exact totals and the true best #processes", function()
        create({ fields = { "score", "level" } })
        process.finish_all(process.start_many(
          8,
          [[
          for n = 1, 200 do
            must(lb:set_entry("b", "sum" .. n % 4, { score = given.worker, level = 1 }, { operator = "add" }))
            must(lb:set_entry("b", "best", { score = n * 37 % 101, level = given.worker }, { operator = "best" }))
          end]],
          { config = server.config }
        ))
        for n = 0, 3 do
          assert.same({ score = 50 * 36, level = 400 }, must(lb:get_entry("b", "sum" .. n)).fields)
        end
        assert.same({ score = 100, level = 8 }, must(lb:get_entry("b", "best")).fields)
      end)
    end)
  end

  it("adds int64 values across the whole range, in either direction", function()
    must(lb:create_board("b", {
      operator = "add",
      fields = {
        { name = "up", type = "int64" },
        { name = "down", type = "int64", order = "asc" },
        { name = "bits", bits = 60 },
      },
    }))
    local function add(field, amount)
      local written = must(lb:set_entry("b", "p", { [field] = amount }))
      return tostring(written.fields[field])
    end
    for _, field in ipairs({ "up", "down" }) do
      assert.equal("4294967295", add(field, 4294967295))
      assert.equal("4294967296", add(field, 1))
      assert.equal("9223372036854775807", add(field, "9223372032559808511"))
      fails("out_of_range", field, lb:set_entry("b", "p", { [field] = 1 }))
      assert.equal("-1", add(field, "-9223372036854775808"))
      assert.equal("-9223372036854775808", add(field, "-9223372036854775807"))
      fails("out_of_range", field, lb:set_entry("b", "p", { [field] = -1 }))
    end
    assert.equal("1152921504606846975", add("bits", "1152921504606846975"))
    fails("out_of_range", "bits", lb:set_entry("b", "p", { bits = 1 }))
  end)

  it("forgets a request id after request_ttl_s", function()
    must(lb:create_board("b", { operator = "add", request_ttl_s = 1 }))
    support.eventually(
      function() return must(lb:set_entry("b", "p", { score = 1 }, { request_id = 1 })).fields.score == 2 end
    )
  end)

  describe("ties by time", function()
    for _, shards in ipairs({ 1, 16 }) do
      it("follow the order of writes, however close, in " .. shards .. " shards", function()
        for tiebreak, order in pairs({ earliest = { "m", "z", "a" }, latest = { "a", "z", "m" } }) do
          must(lb:create_board(tiebreak, { tiebreak = tiebreak, shards = shards }))
          local rows = {}
          for index, id in ipairs({ "m", "z", "a" }) do
            rows[index] = { player_id = id, fields = { score = 100 } }
          end
          must(lb:set_entries(tiebreak, rows))
          assert.same(order, ids(lb:top_n(tiebreak, 3)))
          write(lb, tiebreak, "z", 100)
          assert.same(order, ids(lb:top_n(tiebreak, 3)))
        end
        write(lb, "earliest", "b", 5000000000, "a", 5000000000)
        assert.same({ "b", "a" }, ids(lb:top_n("earliest", 2)))
      end)
    end
  end)

  describe("set_entries", function()
    local function row(id, value) return { player_id = id, fields = { score = value } } end

    it("checks every row before it sends any", function()
      fails("out_of_range", "row 2", lb:set_entries("b", { row("a", 1), row("b", 0 / 0) }))
      fails("invalid_args", { "row 2", "player_id" }, lb:set_entries("b", { row("a", 1), { fields = {} } }))
      fails("invalid_args", "no holes", lb:set_entries("b", { row("a", 1), other = row("b", 1) }))
      assert.equal(0, must(lb:set_entries("b", {})))
      assert.equal(0, support.raw(server, "DBSIZE"))
    end)

    it("lists the rows that Redis refuses, and applies the rest", function()
      must(lb:create_board("b", { fields = { { name = "score", bits = 4 } }, operator = "add" }))
      local err =
        fails("out_of_range", "row 2", lb:set_entries("b", { row("a", 9), row("a", 9), row("b", 9), row("b", 7) }))
      assert.same({ 2, 4 }, err.rows)
      assert.same({ 9, 9 }, support.column(must(lb:top_n("b", 5)), "score"))
    end)

    it("is not retryable whole once some rows were added", function()
      must(lb:create_board("b", { operator = "add", shards = 2 }))
      local rows, frozen = {}, support.raw(server, "KEYS", "*:1:state")[1]
      for n = 1, 20 do
        rows[n] = row(n, 1)
      end
      local root = support.raw(server, "KEYS", "*:b:root")[1]
      local lease = '{"lease":{"token":"t","expires_at_ms":9000000000000,"brief":false},'
      support.raw(server, "SET", root, (support.raw(server, "GET", root):gsub("^{", lease)))
      support.raw(server, "HSET", frozen, "open", "hold:t")
      local err = fails("board_busy", "err.rows", lb:set_entries("b", rows))
      assert.same({ false, 20 }, { err.retryable, #err.rows + must(lb:count("b")) })
      assert.is_true(fails("board_busy", "retry", lb:set_entries("b", rows, { request_id = 1 })).retryable)
    end)

    it("applies one player's rows in order, across scripts", function()
      local rows = {}
      for n = 1, 1000 do
        rows[n] = row(n % 300, n)
      end
      assert.equal(1000, must(lb:set_entries("b", rows)))
      assert.same({ 900, 1000, 701 }, { score(lb, "b", 0), score(lb, "b", 100), score(lb, "b", 101) })
    end)

    it("is safe to repeat under one request id", function()
      for _ = 1, 2 do
        must(lb:set_entries("b", { row("a", 1), row("b", 1), row("a", 1) }, { operator = "add", request_id = "m" }))
      end
      assert.same({ 2, 1 }, { score(lb, "b", "a"), score(lb, "b", "b") })
    end)

    it("lists what must be sent again under that id, a player's earlier rows included", function()
      must(lb:create_board("b", { fields = { { name = "score", bits = 4 } }, operator = "add" }))
      local rows, options, again = { row("a", 9), row("b", 1), row("a", 8) }, { request_id = "m" }, {}
      for index, failed in ipairs(fails("out_of_range", "row 3", lb:set_entries("b", rows, options)).rows) do
        again[index] = rows[failed]
      end
      must(lb:alter_board("b", { operator = "add" }, { drop = { "fields" } }))
      assert.equal(2, must(lb:set_entries("b", again, options)))
      assert.same({ 17, 1 }, { score(lb, "b", "a"), score(lb, "b", "b") })
    end)
  end)

  describe("batch", function()
    it("answers each call by itself, and a read sees only the writes before it", function()
      local results = must(lb:batch({
        { "get_rank", "b", "a" },
        { "set_entry", "b", "a", { score = 1 } },
        { "get_rank", "b", "a" },
        { "set_entry", "b", "c", { kills = 1 } },
        { "set_entry", "b", "c", { score = 2 } },
        { "get_rank", "b", "a" },
        { "top_n", "b", 0 },
        { "get_entry", "b", "nobody" },
      }))
      assert.same(
        { { true, 0 }, { true, 1 }, { true, 2 }, { true } },
        { results[1], results[3], results[6], results[8] }
      )
      fails("invalid_args", "kills", results[4][1], results[4][2])
      fails("invalid_args", "n must", results[7][1], results[7][2])
      fails(
        "invalid_args",
        { "call 2", "delete_board" },
        lb:batch({ { "remove_entry", "b", "a" }, { "delete_board", "b" } })
      )
      assert.equal(2, must(lb:count("b")))
    end)

    it("takes one round trip for writes and reads on several boards", function()
      local calls = {}
      for n = 1, 300 do
        local board = "b" .. n % 3
        write(lb, board, "first", 0)
        calls[#calls + 1] = { "set_entry", board, n, { score = n } }
        calls[#calls + 1] = { "get_rank", board, n }
      end
      assert.equal(
        1,
        support.round_trips(lb, function()
          for index, result in ipairs(must(lb:batch(calls))) do
            assert(index % 2 == 1 or result[2] == 1)
          end
        end)
      )
    end)

    it("keeps a later write from a read that needs several steps", function()
      must(lb:set_entry("b", "a", { score = 1 }, { data = "Ann" }))
      local function before_a_better_write(...)
        local other = support.open(server.config)
        must(other:remove_entry("b", "late"))
        return must(other:batch({ { ... }, { "set_entry", "b", "late", { score = 9 } } }))[1][2]
      end
      assert.equal(1, #before_a_better_write("top_n", "b", 5))
      assert.equal(1, #before_a_better_write("page", "b").entries)
      assert.equal(0, before_a_better_write("get_rank", "b", "late", { cached = true }))
      assert.equal(50, before_a_better_write("estimate_rank", "b", "nobody", { score = 0.5 }, 98).rank)
    end)

    it("sends the reads of a sharded board in portions", function()
      must(lb:create_board("b", { shards = 128 }))
      write(lb, "b", "a", 1)
      local calls = {}
      for n = 1, 512 do
        calls[n] = { "count", "b" }
      end
      assert.equal(4, support.round_trips(lb, function() assert.same({ true, 1 }, must(lb:batch(calls))[512]) end))
    end)

    it("reads again when a write before it had to be re-sent", function()
      write(lb, "b", "a", 1)
      support.raw(server, "SCRIPT", "FLUSH")
      assert.same(
        { true, 1 },
        must(lb:batch({ { "set_entry", "b", "c", { score = 2 } }, { "get_rank", "b", "c" } }))[2]
      )
    end)
  end)
end)
