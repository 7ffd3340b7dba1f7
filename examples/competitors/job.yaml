name: competitors
task: Compare these hosted queues on price and recent launches, and say which is the greatest threat to us.
context: We sell a hosted queue to small teams, from $15 a month.
workspace: ./companies
items: [Acme, Globex, Initech, Umbrella, Hooli]
each: Find what {item} charges and what it launched last. Answer in 100 words.
fields:
  price: Cheapest paid plan
  launch: Latest launch
budget: 1.00
schedule: {cron: "0 7 * * MON", timezone: Asia/Seoul}
