-- A weekly arena that resets on Monday at 05:00 in Shanghai, and pays rewards by tier.
require("shield.leaderboard.redis")
local server = require("shield.leaderboard.testing").start()
local lb = shield.leaderboard.redis(server.url)

local function must(ok, result)
  if not ok then error(tostring(result), 2) end
  return result
end

must(lb:create_board("arena", {
  operator = "add",
  ranking = "competition",
  period = { every = "week", time_zone = "Asia/Shanghai", reset_at = "05:00", keep = 8 },
}))

local TIERS = { { up_to = 1, gems = 1000 }, { up_to = 10, gems = 300 }, { up_to = 100, gems = 50 } }

-- A page can be delivered twice. In a game, `grants` is a unique column, written in one transaction with the reward.
local grants, gems_paid, players_paid = {}, 0, 0
local function pay(entries)
  for _, entry in ipairs(entries) do
    for _, tier in ipairs(TIERS) do
      if entry.rank <= tier.up_to and not grants[entry.grant_id] then
        grants[entry.grant_id], gems_paid, players_paid = true, gems_paid + tier.gems, players_paid + 1
      end
    end
  end
end

-- Every server of the game would run this on a timer.
local function tick()
  local settled = must(lb:settle("arena", pay, { top = 100 }))
  print(
    ("%s: settled %d, paid %d gems to %d players so far"):format(
      must(lb:get_period("arena")).id,
      settled,
      gems_paid,
      players_paid
    )
  )
end

must(lb:set_time(1798218000))
for id = 1, 250 do
  must(lb:set_entry("arena", id, { score = id * 7919 % 1000 }))
end
tick()

must(lb:set_time(must(lb:get_period("arena")).ends_at + 120))
tick()
tick()
print(
  ("last week had %d players, this week has %d"):format(
    must(lb:count({ name = "arena", period = "previous" })),
    must(lb:count("arena"))
  )
)

server:stop()
