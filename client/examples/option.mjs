#!/usr/bin/env node
// Prices a call option by Black and Scholes. Its "Greeks" are the price's derivatives, so one
// request for a Hessian gives them all, with no formula for any. Needs Node 18 or later.

const url = (process.env.TENSORD_URL || "http://127.0.0.1:8470").replace(/\/$/, "");
const token = process.env.TENSORD_TOKEN;

async function post(route, body) {
  const response = await fetch(url + route, {
    method: "POST",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(body),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

const program = `
  spread = volatility * sqrt(years)
  d = (log(spot / strike) + rate * years) / spread + spread / 2
  chance = (1 + erf([d, d - spread] / sqrt(2))) / 2
  price = spot * chance[0] - strike * exp(-rate * years) * chance[1]`;

try {
  const { outputs, grads, hessian } = await post("/v1/hessian", {
    program,
    inputs: { spot: 100, strike: 105, volatility: 0.2, rate: 0.03, years: 0.5 },
    wrt: ["spot", "volatility", "rate", "years"],
  });
  console.log("price", outputs.price.data);
  console.log("delta", grads.spot.data);
  console.log("gamma", hessian.spot.spot.data);
  console.log("vega ", grads.volatility.data);
  console.log("rho  ", grads.rate.data);
  console.log("theta", -grads.years.data);
} catch (error) {
  console.error(`tensord: ${error.cause?.message || error.message}`);
  process.exitCode = 1;
}
