local support = require("spec.support")

local column, fails, must, ids, write = support.column, support.fails, support.must, support.ids, support.write

describe("reading", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  for layout, definition in pairs(support.layouts) do
    describe("a " .. layout .. " board", function()
      local function create(more) must(lb:create_board("b", support.merged(definition, more or {}))) end
      before_each(function() create() end)

      it("ranks the best player first, and an absent one 0", function()
        write(lb, "b", "low", 1, "high", 3, "mid", 2)
        assert.same(
          { 1, 3, 0 },
          { must(lb:get_rank("b", "high")), must(lb:get_rank("b", "low")), must(lb:get_rank("b", "x")) }
        )
        assert.same({ player_id = "mid", rank = 2, fields = { score = 2 } }, must(lb:get_entry("b", "mid")))
        assert.is_nil(must(lb:get_entry("b", "x")))
        assert.same({ "mid", "low" }, ids(lb:range("b", 2, 9)))
        assert.same({}, ids(lb:range("b", 2 ^ 53 - 1, 2 ^ 53)))
        fails("invalid_args", "last", lb:range("b", 3, 2))
      end)

      it("shares ranks among equals", function()
        for ranking, ranks in pairs({
          ordinal = { 1, 2, 3 },
          competition = { 1, 1, 3 },
          dense = layout ~= "sharded" and { 1, 1, 2 } or nil,
        }) do
          must(lb:clear_board("b"))
          create({ ranking = ranking })
          write(lb, "b", "a", 50, "b", 50, "c", 40)
          assert.same(ranks, column(must(lb:top_n("b", 3)), "rank"))
          assert.equal(ranks[3], must(lb:get_rank("b", "c")))
        end
      end)

      it("fills around at either end", function()
        support.fill(lb, "b", 10)
        assert.same({ 1, 2, 3, 4, 5 }, column(must(lb:around("b", "p9", 5)), "rank"))
        assert.same({ 4, 5, 6, 7, 8 }, column(must(lb:around("b", "p5", 5)), "rank"))
        assert.same({ 6, 7, 8, 9, 10 }, column(must(lb:around("b", "p1", 5)), "rank"))
        assert.same({}, must(lb:around("b", "nobody", 5)))
      end)

      it("pages without a repeat when a leader arrives", function()
        write(lb, "b", "a", 40, "b", 30, "c", 20, "d", 10)
        local first = must(lb:page("b", { limit = 2 }))
        write(lb, "b", "e", 50)
        local second = must(lb:page("b", { limit = 2, cursor = first.next }))
        assert.same({ { "c", "d" }, { 4, 5 } }, { column(second.entries, "player_id"), column(second.entries, "rank") })
        assert.is_nil(second.next)
        assert.same(
          { "a", "b" },
          column(must(lb:page("b", { limit = 2, cursor = second.previous })).entries, "player_id")
        )
      end)

      it("pages through one score although each page's last player leaves", function()
        for _, sort in ipairs({ "desc", "asc" }) do
          must(lb:clear_board("b"))
          create({ sort = sort })
          for n = 1, 300 do
            write(lb, "b", string.char(n % 256) .. n, 7)
          end
          local expected, seen, page = ids(lb:top_n("b", 300)), {}, nil
          repeat
            page = must(lb:page("b", { limit = 7, cursor = page and page.next }))
            for _, entry in ipairs(page.entries) do
              seen[#seen + 1] = entry.player_id
            end
            must(lb:remove_entry("b", seen[#seen]))
          until not page.next
          assert.same(expected, seen)
        end
      end)

      it("refuses a cursor that is damaged or from elsewhere", function()
        support.fill(lb, "b", 3)
        local cursor = must(lb:page("b", { limit = 1 })).next
        fails("invalid_args", "cursor", lb:page("b", { cursor = cursor:sub(1, -3) }))
        fails("invalid_args", "cursor", lb:page({ name = "b", scope = 1 }, { cursor = cursor }))
        fails("invalid_args", "cursor", lb:page("other", { cursor = cursor }))
      end)

      it("ranks friends among themselves", function()
        write(lb, "b", "p1", 200, "p2", 100, "p3", 300, "stranger", 999)
        local friends = must(lb:among("b", { "p1", "p2", "p3", "p1", "absent" }))
        assert.same(
          { { "p3", "p1", "p2" }, { 2, 3, 4 }, { 1, 2, 3 } },
          { column(friends, "player_id"), column(friends, "rank"), column(friends, "group_rank") }
        )
      end)

      it("counts, and tells where a score would land", function()
        support.fill(lb, "b", 10)
        assert.same({ 10, 3, 0 }, {
          must(lb:count("b")),
          must(lb:count("b", { min = 2.5, max = 5 })),
          must(lb:count("b", { min = 5, max = 4 })),
        })
        assert.same({ 90, 0 }, { must(lb:percentile("b", "p10")), must(lb:percentile("b", "p1")) })
        assert.same({ 3, 11 }, { must(lb:rank_for_fields("b", { score = 8 })), must(lb:rank_for_fields("b", {})) })
      end)

      it("hides a banned player everywhere, and brings them back whole", function()
        local guild = { name = "b", scope = 9 }
        must(lb:set_entry("b", "x", { score = 99 }, { data = "X" }))
        write(lb, "b", "a", 50)
        write(lb, guild, "x", 1)
        must(lb:ban_player("b", "x"))
        assert.equal("banned", must(lb:set_entry("b", "x", { score = 100 })).status)
        must(lb:set_entries("b", { { player_id = "x", fields = { score = 100 } } }))
        assert.same(
          { { "a" }, 1, 1, 0 },
          { ids(lb:top_n("b", 5)), must(lb:get_rank("b", "a")), must(lb:count("b")), must(lb:count(guild)) }
        )
        must(lb:unban_player("b", "x"))
        assert.same({ player_id = "x", rank = 1, fields = { score = 99 }, data = "X" }, must(lb:get_entry("b", "x")))
        assert.equal(1, must(lb:count(guild)))
      end)

      it("erases a player from the named boards only", function()
        write(lb, "b", "p", 1)
        write(lb, "other", "p", 2)
        assert.equal(1, must(lb:erase_player("p", { boards = { "b" } })))
        assert.equal(0, must(lb:erase_player("p", { boards = {} })))
        assert.is_nil(must(lb:get_entry("b", "p")))
        assert.equal(2, support.score(lb, "other", "p"))
      end)

      it("erases every trace of a player from every board", function()
        for scope = 1, 300 do
          must(lb:set_entry({ name = "b", scope = scope }, "gone-player", { score = 0 }, { data = "x" }))
        end
        write(lb, "other", "gone-player", 1, "stays", 1)
        must(lb:ban_player("b", "gone-player"))
        assert.equal(301, must(lb:erase_player("gone-player")))
        assert.equal(0, must(lb:erase_player("gone-player")))
        assert.same({ "stays" }, ids(lb:top_n("other", 5)))
        support.raw(server, "CONFIG", "SET", "rdbcompression", "no")
        for _, key in ipairs(support.raw(server, "KEYS", "*")) do
          assert.falsy(support.raw(server, "DUMP", key):find("gone-player", 1, true), key)
        end
      end)
    end)
  end

  for layout, more in pairs({ packed = {}, wide = { tiebreak = "earliest" } }) do
    for _, ranking in ipairs({ "ordinal", "dense" }) do
      it(
        ("takes one round trip a call, in bounded work, on a %s %s board of one score"):format(ranking, layout),
        function()
          must(lb:create_board("b", support.merged(more, { ranking = ranking })))
          support.fill(lb, "b", 5000, function() return 7 end)
          must(lb:set_entry("b", "p1", { score = 7 }, { data = "x" }))
          local middle = must(lb:page("b", { limit = 2500 }))
          must(lb:remove_entry("b", middle.entries[2500].player_id))
          for _, call in ipairs({
            { "set_entry", "p2", { score = 1 }, { operator = "add", request_id = 1, with_rank = true, data = 1 } },
            { "remove_entry", "p3" },
            { "get_entry", "p9" },
            { "get_rank", "p9" },
            { "top_n", 5 },
            { "range", 2000, 2005 },
            { "page", { limit = 5, cursor = middle.next } },
            { "around", "p9", 11 },
            { "among", { "p7", "p8" } },
            { "count", { min = 7 } },
            { "percentile", "p9" },
            { "rank_for_fields", { score = 7 } },
          }) do
            support.raw(server, "CONFIG", "RESETSTAT")
            assert.equal(
              1,
              support.round_trips(lb, function() must(lb[call[1]](lb, "b", support.unpack(call, 2))) end),
              call[1]
            )
            local stats = support.raw(server, "INFO", "stats")
            assert.is_true(tonumber(stats:match("total_commands_processed:(%d+)")) < 40, call[1])
            assert.is_true(tonumber(stats:match("total_net_output_bytes:(%d+)")) < 2000, call[1])
          end
        end
      )
    end
  end
end)
