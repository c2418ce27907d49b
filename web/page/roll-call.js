// A worker that shows bench that the browser is alive, even while a model keeps the page busy.
// bench answers this request only when the launch has run out of time.

postMessage("ready");
for (;;) {
  const question = await fetch("roll-call").catch(() => null);
  if (question?.ok) {
    await fetch("end", { method: "POST", body: JSON.stringify("alive") });
    break;
  }
  // A browser gives up on a request after some minutes.
  await new Promise((resolve) => setTimeout(resolve, 1000));
}

export {};
