local process = require("spec.support.process")
local support = require("spec.support")

local must, raw = support.must, support.raw

describe("Redis 5.0 and 6.0", function()
  describe("as a newer server with their commands alone", function()
    local settings, lb = {}, nil
    for command in ("HELLO INFO ZMSCORE SMISMEMBER HRANDFIELD"):gmatch("%S+") do
      settings[#settings + 1] = ('rename-command %s ""'):format(command)
    end
    support.with_redis(function(proxy) lb = proxy end, { settings = settings })

    it("take batches, the queue, moves, a rebuild and a payout #redis7", function()
      must(lb:create_board("b", { operator = "add", idle_s = 999, journal_s = 999 }))
      must(lb:create_board("plain", { operator = "add" }))
      for _, board in ipairs({ "b", "plain" }) do
        for _ = 1, 2 do
          support.fill(lb, board, 3, nil, { request_id = "once" })
          must(lb.async:set_entry(board, "p1", { score = 10 }))
        end
        must(lb:flush())
        assert.is_true(must(lb:move_entry(board, "p2", "other")))
        must(lb:alter_board(board, support.merged(support.stored_definition(lb, board), { shards = 2 })))
        must(lb:close_board(board))
        assert.equal(2, must(lb:settle(board, function() end)))
        assert.equal(0, must(lb:settle(board, function() end)))
        assert.equal("1 p1 21 nil\n2 p3 3 nil", support.listing(lb, board))
      end
    end)
  end)

  describe("have every other command and option that the source names #redis7", function()
    local server
    support.with_redis(function(_, started) server = started end)

    local function as_record(flat)
      local record = {}
      for at = 1, #flat, 2 do
        record[flat[at]] = flat[at + 1]
      end
      return record
    end

    it("by the server's own documentation", function()
      local named, newer = {}, {}
      local literals = process.shell([[grep -rhoE '"[A-Z]{2,}"' src --include=*.rs --include=*.lua --exclude=tests.rs]])
      for word in literals:gmatch("%u+") do
        named[word] = true
      end
      local function look_at(command, word, facts, since)
        since = facts.since or since
        if named[word] and tonumber(since:match("%d+")) > 5 then newer[#newer + 1] = command .. " " .. word end
        for _, argument in ipairs(facts.arguments or {}) do
          look_at(command, as_record(argument).token, as_record(argument), since)
        end
      end
      for command, facts in pairs(as_record(raw(server, "COMMAND", "DOCS"))) do
        if named[command:upper()] then look_at(command, command:upper(), as_record(facts)) end
      end
      local known = table.concat({
        -- `core/redis-5.lua` stands in for these.
        "hrandfield HRANDFIELD, hrandfield WITHVALUES, smismember SMISMEMBER, zadd GT, zadd LT, zmscore ZMSCORE",
        -- It is only tried.
        "hello HELLO, hello AUTH",
        -- The source has these words for other commands.
        "set GET, zrange LIMIT, expire NX, expire XX, expire GT, expire LT",
        "pexpire NX, pexpire XX, pexpire GT, pexpire LT",
      }, ", ")
      for _, use in ipairs(newer) do
        assert.is_truthy(known:find(use, 1, true), use .. " came after Redis 5.0")
      end
      assert.is_truthy(table.concat(newer, ","):find("zadd GT"), "the search finds nothing")
    end)
  end)
end)
