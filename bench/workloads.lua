-- The calls whose instructions are counted, on boards of 5,000 players with two fields.
local workloads = { PLAYERS = 5000, ROWS = 500 }

workloads.boards = {
  set = { fields = { "score", "level" } },
  add = { fields = { "score", "level" }, operator = "add" },
  wide = { fields = { { name = "score", type = "int64" }, "level" } },
}

local function must(ok, result)
  if not ok then error(tostring(result), 2) end
end

local ids = {}
for n = 1, workloads.PLAYERS do
  ids[n] = ("p:%012d"):format(n - 1)
end
workloads.ids = ids

local random = math.random
local function id() return ids[random(#ids)] end
local function fields() return { score = random(1e6), level = random(100) } end
workloads.fields = fields

---Each makes `count` calls, or writes that many rows.
---@type table<string, fun(lb: shield.leaderboard.Proxy, board: string, count: integer)>
workloads.calls = {
  set_entry = function(lb, board, count)
    for _ = 1, count do
      must(lb:set_entry(board, id(), fields()))
    end
  end,
  get_rank = function(lb, board, count)
    for _ = 1, count do
      must(lb:get_rank(board, id()))
    end
  end,
  top_n = function(lb, board, count)
    for _ = 1, count do
      must(lb:top_n(board, 100))
    end
  end,
  set_entries = function(lb, board, count)
    local rows = {}
    for row = 1, workloads.ROWS do
      rows[row] = { fields = fields() }
    end
    for _ = 1, count / #rows do
      for _, row in ipairs(rows) do
        row.player_id, row.fields.score = id(), random(1e6)
      end
      must(lb:set_entries(board, rows))
    end
  end,
  queued = function(lb, board, count)
    local async, values = lb.async, fields()
    for _ = 1, count do
      values.score = random(1e6)
      must(async:set_entry(board, id(), values))
    end
    must(lb:flush())
  end,
}

workloads.SCREEN_PLAYERS = 3000

function workloads.fill_screen(lb)
  must(lb:create_board("screen", { operator = "best", tiebreak = "earliest", profiles = true }))
  for n = 1, workloads.SCREEN_PLAYERS do
    must(lb.async:set_entry("screen", ids[n], { score = random(1e6) }))
  end
  for n = 1, workloads.SCREEN_PLAYERS do
    must(lb.async:set_profile("screen", ids[n], { name = "玩家" .. n }))
  end
  must(lb:flush())
end

local function repeated(call)
  return function(lb, count)
    for _ = 1, count do
      must(call(lb, ids[random(workloads.SCREEN_PLAYERS)]))
    end
  end
end

-- Above every score of an earlier process.
local record = os.time() * 1e5

---@type table<string, fun(lb: shield.leaderboard.Proxy, count: integer)>
workloads.screen = {
  top_n = repeated(function(lb) return lb:top_n("screen", 100) end),
  around = repeated(function(lb, player) return lb:around("screen", player, 11) end),
  get_rank = repeated(function(lb, player) return lb:get_rank("screen", player) end),
  win = repeated(function(lb, player)
    record = record + 1
    return lb:set_entry("screen", player, { score = record })
  end),
}

return workloads
