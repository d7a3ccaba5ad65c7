// The screen's calls on redis-rank: screen.js PORT CALL COUNT. It prints the microseconds that each took.
//
// redis-rank has no tiebreak and no names. So the time is the score's fraction, and the names are in a hash.
const Redis = require("ioredis");
const { Leaderboard } = require("redis-rank");

const PLAYERS = 3000;
const [port, call, count] = process.argv.slice(2);
const redis = new Redis({ port: Number(port), enableReadyCheck: false });
const board = new Leaderboard(redis, "peer", { sortPolicy: "high-to-low", updatePolicy: "best" });

const id = (n) => "p:" + String(n).padStart(12, "0");
const anyone = () => id(Math.floor(Math.random() * PLAYERS));
const earliestFirst = (score) => score + 1 - Date.now() / 2 ** 42;
let record = Date.now() * 100;

async function withNames(entries) {
  const profiles = await redis.hmget("peer:profiles", entries.map((entry) => entry.id));
  return entries.map((entry, at) => ({ ...entry, profile: JSON.parse(profiles[at]) }));
}

let filled = 0;
const calls = {
  async fill() {
    const player = id(filled++);
    await board.updateOne(player, earliestFirst(Math.floor(Math.random() * 1e6)));
    await redis.hset("peer:profiles", player, JSON.stringify({ name: "玩家" + filled }));
  },
  top_n: async () => withNames(await board.top(100)),
  around: async () => withNames(await board.around(anyone(), 5, true)),
  win: () => board.updateOne(anyone(), earliestFirst(++record)),
  get_rank: () => board.rank(anyone()),
};

async function main() {
  const times = Number(count);
  let started;
  for (let done = 0; done < times; done++) {
    // The first half warms up the compiler.
    if (done === Math.floor(times / 2)) started = performance.now();
    await calls[call]();
  }
  console.log(((performance.now() - started) * 1000) / Math.ceil(times / 2));
  redis.disconnect();
}

main();
