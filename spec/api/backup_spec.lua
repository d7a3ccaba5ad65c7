local process = require("spec.support.process")
local support = require("spec.support")

local fails, must, ids, raw, write = support.fails, support.must, support.ids, support.raw, support.write

describe("a backup", function()
  local lb, server, dir, path
  support.with_redis(function(...)
    lb, server = ...
    dir = process.shell("mktemp -d")
    path = dir .. "/b.jsonl"
  end)
  after_each(function() process.shell("rm -r " .. dir) end)

  local function contents(name)
    local rankings = { must(lb:describe_board(name)) }
    for _, period in ipairs(must(lb:list_periods(name))) do
      for _, scope in ipairs({ false, support.unpack(must(lb:list_scopes({ name = name, period = period }))) }) do
        local ranking = { name = name, period = period, scope = scope or nil }
        rankings[period .. tostring(scope)] = must(lb:top_n(ranking, 10000))
      end
    end
    return rankings
  end

  for layout, definition in pairs({
    packed = { fields = { "score", { name = "other", order = "asc" } }, ranking = "dense" },
    wide = { fields = { "score", { name = "other", type = "int64" } }, tiebreak = "latest", shards = 7 },
  }) do
    it("restores a " .. layout .. " board whole", function()
      must(lb:create_board("b", support.merged(definition, { period = "year", operator = "add" })))
      support.fill(lb, "b", 2500, function(n) return n % 3 end)
      local odd = layout == "wide" and { score = 0.1, other = "-9223372036854775807" } or { score = -5, other = 65535 }
      for _, id in ipairs({ "\0\255", "玩家\n", '"', "cheat" }) do
        must(lb:set_entry({ name = "b", scope = id }, id, odd, { data = { id = #id, list = { 1.5, {}, "é" } } }))
      end
      write(lb, { name = "b", period = 2001 }, "settled", 1)
      write(lb, { name = "b", period = 2002 }, "paid", 1)
      write(lb, { name = "b", period = 2002, scope = "s" }, "unpaid", 1)
      lb:settle("b", function(_, about) return about.scope == nil end)
      local whole = contents("b")
      must(lb:ban_player("b", "cheat"))

      local progress = {}
      local function note(done, total) progress[done .. "/" .. total] = true end
      assert.equal(2507, must(lb:export_board("b", path, { on_progress = note })))
      assert.equal(2507, must(lb:import_board(path, { name = "copy", on_progress = note })))
      assert.is_true(progress["2507/2507"])
      assert.same(contents("b"), contents("copy"))
      must(lb:unban_player("copy", "cheat"))
      assert.same(whole, contents("copy"))
      fails("period_closed", "2001", lb:set_entry({ name = "copy", period = 2001 }, "p", { score = 0 }))
      assert.equal(1, must(lb:settle("copy", function(entries) assert.equal("unpaid", entries[1].player_id) end)))
      assert.same({ "b", "copy" }, must(lb:list_boards()))
    end)
  end

  describe("file", function()
    local text
    before_each(function()
      support.fill(lb, "b", 1500)
      must(lb:export_board("b", path))
      text = process.read_file(path)
    end)

    it("goes only into an absent or empty board", function()
      fails("board_conflict", "holds entries", lb:import_board(path))
      must(lb:create_board("empty", { shards = 3 }))
      must(lb:import_board(path, { name = "empty" }))
      assert.equal("packed", must(lb:describe_board("empty")).layout)
      raw(server, "ZADD", "theirs", 1, "p")
      fails("board_conflict", "ZSET", lb:import_board(path, { name = "theirs" }))
    end)

    it("imports the same with a BOM, CRLF and blank lines", function()
      process.write_file("\239\187\191" .. text:gsub("\n", " \r\n\r\n"):sub(1, -5), path)
      must(lb:import_board(path, { name = "copy" }))
      assert.same(ids(lb:top_n("b", 1500)), ids(lb:top_n("copy", 1500)))
    end)

    it("is refused with its line when damaged, and leaves nothing", function()
      raw(server, "FLUSHALL")
      local entry = '{"entry":{"player_id":"p1400","fields":{"score":1400}}}\n'
      local function with(line) return (text:gsub(entry, line)) end
      local its_line = "line " .. select(2, text:sub(1, (text:find(entry, 1, true))):gsub("\n", "")) + 1
      for _, case in ipairs({
        { { "line 1503", "truncated" }, (text:gsub('{"end[^\n]*\n', "")) },
        { { "line 1502", "one JSON object" }, text:sub(1, -40) },
        { { "line 1502", "1499" }, with("") },
        { { its_line, "kills" }, with((entry:gsub("score", "kills"))) },
        { { its_line, "not a number" }, with((entry:gsub(":1400", ":null"))) },
        { { its_line, "player_id" }, with((entry:gsub("p1400", ""))) },
        { { its_line, "out of order" }, with('{"ban":"p1"}\n') },
        { { its_line, "no periods" }, with('{"ranking":{"period":"2026"}}\n') },
        { { its_line, "longer" }, with(("x"):rep(2000000)) },
        { { "line 1504", "after" }, text .. text },
        { { "line 1", "UTF-8" }, "\255\254{\0" },
        { { "line 1", "board" }, "" },
      }) do
        fails("io_failed", case[1], lb:import_board(process.write_file(case[2], path)))
        assert.equal(0, raw(server, "DBSIZE"))
      end
      fails(
        "board_conflict",
        "upgrade",
        lb:import_board(process.write_file(text:gsub('"format":3', '"format":4'), path))
      )
      fails("io_failed", "missing", lb:import_board(dir .. "/missing"))
    end)

    it("is never left half written under its name", function()
      fails("handler_failed", "stop", lb:export_board("b", path, { on_progress = function() error("stop") end }))
      fails("board_not_found", "typo", lb:export_board("typo", path))
      fails("io_failed", "folder", lb:export_board("b", dir .. "/folder/b"))
      assert.same({ text, "b.jsonl" }, { process.read_file(path), (process.shell("ls -A " .. dir)) })
      process
        .start("lb:export_board('b', given.path, { on_progress = die })", { config = server.config, path = path })
        :wait()
      assert.equal(text, process.read_file(path))
    end)
  end)

  describe("over an existing file", function()
    before_each(function() write(lb, "b", "p", 1) end)

    local function shell(command) return (process.shell("cd " .. dir .. " && " .. command)) end

    it("keeps its mode, and is never more open than it", function()
      for _, mode in ipairs({ "600", "666" }) do
        shell("touch b.jsonl && chmod " .. mode .. " b.jsonl")
        local unfinished
        local function look() unfinished = shell("stat -c %a .shield-leaderboard-*") end
        must(lb:export_board("b", path, { on_progress = look }))
        assert.same({ mode, mode }, { unfinished, shell("stat -c %a b.jsonl") })
      end
    end)

    it("keeps its owner and group", function()
      -- Only root can give a file away; for anyone else they stay the user's own.
      local owners = shell("touch b.jsonl; chown 1:2 b.jsonl 2>/dev/null; stat -c %u:%g b.jsonl")
      must(lb:export_board("b", path))
      assert.equal(owners, shell("stat -c %u:%g b.jsonl"))
    end)

    it("follows links, also to a file that is not there yet", function()
      shell("mkdir kept && ln -s kept/latest b.jsonl && ln -s monday kept/latest")
      for count = 1, 2 do
        write(lb, "b", "p" .. count, 1)
        must(lb:export_board("b", path))
        assert.equal("kept/latest\nmonday", shell("readlink b.jsonl kept/latest"))
        assert.equal(count + 1, must(lb:import_board(dir .. "/kept/monday", { name = "copy" .. count })))
      end
    end)

    it("is refused if that is a pipe, a folder or a loop of links", function()
      shell("mkfifo pipe && mkdir folder && ln -s loop loop")
      fails("io_failed", "not a regular file", lb:export_board("b", dir .. "/pipe"))
      fails("io_failed", "not a regular file", lb:export_board("b", dir .. "/folder"))
      fails("io_failed", "symbolic links", lb:export_board("b", dir .. "/loop"))
      assert.equal("folder/\nloop@\npipe|", shell("ls -AF"))
    end)
  end)
end)
