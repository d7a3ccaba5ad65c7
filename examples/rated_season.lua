-- Two rated seasons. The game works out Elo, and finds opponents near each player's rating.
require("shield.leaderboard.redis")
local server = require("shield.leaderboard.testing").start()
local lb = shield.leaderboard.redis(server.url)

local function must(ok, result)
  if not ok then error(tostring(result), 2) end
  return result
end

local JANUARY, DAY = 1798761600, 86400
local SKILL = { Ada = 6, Bo = 5, Chen = 4, Di = 3, Eve = 2, Fang = 1 }
local PLAYERS = { "Ada", "Bo", "Chen", "Di", "Eve", "Fang" }

must(lb:set_time(JANUARY))
must(lb:create_board("rating", {
  operator = "add",
  period = { every = "month", keep = 1 },
  fields = { { name = "elo", start = 1000, floor = 0, carry = 0.5 } },
}))

local function rating(player) return must(lb:get_entry("rating", player, { unranked = true })).fields.elo end

-- Somebody within 100 points, or else the next in the list.
local function find_opponent(player, place)
  local own = rating(player)
  local near = must(lb:sample("rating", { min = own - 100, max = own + 100, exclude = { player } }))[1]
  return near and near.player_id or PLAYERS[place % #PLAYERS + 1]
end

-- The match's id makes it safe to report again.
local function report(match, winner, loser)
  local chance = 1 / (1 + 10 ^ ((rating(loser) - rating(winner)) / 400))
  local gain = math.floor(32 * (1 - chance) + 0.5)
  local rows = { { player_id = winner, fields = { elo = gain } }, { player_id = loser, fields = { elo = -gain } } }
  must(lb:set_entries("rating", rows, { request_id = match }))
end

for round = 1, 20 do
  for place, player in ipairs(PLAYERS) do
    local opponent = find_opponent(player, place)
    local has_won = SKILL[player] > SKILL[opponent]
    report(round .. "/" .. place, has_won and player or opponent, has_won and opponent or player)
  end
end
for _, entry in ipairs(must(lb:top_n("rating", 10))) do
  print(("%d. %-5s %d"):format(entry.rank, entry.player_id, entry.fields.elo))
end

-- Nothing has to run at the reset.
local gained = rating("Ada") - 1000
must(lb:set_time(JANUARY + 31 * DAY))
print(("February begins with %d players ranked"):format(must(lb:count("rating"))))
print(("Ada keeps %d of the %d points that she gained"):format(rating("Ada") - 1000, gained))
report("first of February", "Fang", "Ada")
print(("Fang beats her, and has %d to her %d"):format(rating("Fang"), rating("Ada")))

server:stop()
