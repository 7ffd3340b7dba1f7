name: queues
task: Compare these hosted queues on price and recent launches.
context: We sell a hosted queue to small teams, from $15 a month.
items: [Amazon SQS, Google Cloud Pub/Sub, Azure Service Bus]
each: Find what {item} costs for 10 million messages a month, and its latest launch. Use the vendor's own pages.
fields:
  price: Monthly cost of 10 million small messages
  launch: Latest launch, with its date
budget: 3.00
