-- Three game servers with their own boards. One has an opening rush, two share a cross-server board, they
-- regroup, and two merge.
require("shield.leaderboard.redis")
local server = require("shield.leaderboard.testing").start()
local lb = shield.leaderboard.redis(server.url)

local function must(ok, result)
  if not ok then error(tostring(result), 2) end
  return result
end

local MONDAY, HOUR, WEEK = 1797811200, 3600, 7 * 86400
local POWER = { period = "week", tiebreak = "earliest", profiles = "realm", snapshots = {} }
must(lb:set_time(MONDAY))

-- Each server counts its own players from 1, so their ids collide.
local PLAYERS = { s1 = { "Ada", "Bo", "Eve" }, s2 = { "Chen", "Di" }, s3 = { "Fang", "Gao" } }
local realms = {}
for name, players in pairs(PLAYERS) do
  local realm = lb:realm(name)
  must(realm:create_board("power", POWER))
  for id, player in ipairs(players) do
    must(realm:set_profile("power", id, { name = player }))
  end
  realms[name] = realm
end

-- s3 is new. Its rush ends after three days, and first prize needs a power of 1000.
local PRIZES = { { name = "first prize", top = 1, value = 1000 }, { name = "a gift", top = 10 } }
must(realms.s3:take_snapshot("power", "rush", { at = MONDAY + 72 * HOUR, pay = true, bands = PRIZES }))

local function play(scores_by_realm)
  for name, scores in pairs(scores_by_realm) do
    for id, score in ipairs(scores) do
      must(realms[name]:set_entry("power", id, { score = score }))
    end
  end
end

local function show(title, proxy, board)
  local shown = {}
  for place, entry in ipairs(must(proxy:top_n(board, 10))) do
    shown[place] = ("%s%s %d"):format(entry.profile.name, entry.realm and "@" .. entry.realm or "", entry.fields.score)
  end
  print(("%-12s %s"):format(title, table.concat(shown, ", ")))
end

play({ s1 = { 500, 300, 99999 }, s2 = { 700, 400 }, s3 = { 900, 100 } })
must(realms.s1:ban_player({ all = true }, 3))
show("s1:", realms.s1, "power")

local group = { name = "power", realms = { "s1", "s2" } }
show("s1 and s2:", lb, group)
print("player 1 of s1 has rank " .. must(realms.s1:get_rank(group, 1)) .. " across both")

-- The week ends. A page can be delivered twice, so a game keeps each grant id with the reward.
local GEMS, grants = { 500, 200, 50 }, {}
must(lb:set_time(MONDAY + WEEK + HOUR))
must(
  realms.s3:settle(
    "power",
    function(entries)
      print(
        ("the rush: %s has %d, and gets %s"):format(entries[1].profile.name, entries[1].fields.score, entries[1].band)
      )
    end,
    { snapshots = true }
  )
)
must(lb:create_board("cross:1", { period = "week", tiebreak = "earliest" }))
must(
  lb:merge_boards(
    { name = "power", realms = group.realms, period = "previous" },
    { name = "cross:1", period = "previous" },
    { map_id = function(id, realm) return realm .. "/" .. id end }
  )
)
must(lb:settle("cross:1", function(entries)
  for _, entry in ipairs(entries) do
    local realm, id = entry.player_id:match("(.-)/(.*)")
    if not grants[entry.grant_id] then print(("player %s of %s gets %d gems"):format(id, realm, GEMS[entry.rank])) end
    grants[entry.grant_id] = true
  end
end, { top = #GEMS, delay_s = 0 }))

-- Regrouping is only another list. Eve is still banned.
play({ s1 = { 650, 200, 99999 }, s2 = { 800, 450 }, s3 = { 600, 150 } })
show("s1 and s3:", lb, { name = "power", realms = { "s1", "s3" } })

-- s2 merges into s1. Its players get new ids, and Di, who has left the game, is left out.
local NEW_IDS = { ["1"] = 2001, ["2"] = false }
for _, board in ipairs(must(lb:merge_realms({ "s2" }, "s1", { map_id = function(id) return NEW_IDS[id] end }))) do
  print(("merged %s: %d entries, %d left out"):format(board.board, board.entries, board.dropped))
end
show("merged s1:", realms.s1, "power")
print("a late write to s2 gets " .. select(2, realms.s2:set_entry("power", 1, { score = 1 })).code)

server:stop()
