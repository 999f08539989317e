// The console's page that signs a test message, and shows the same call for other clients.

import { keyPath, root } from "./api.js";
import { toBase64, utf8 } from "./bytes.js";
import { facts, fill, h, shellCommand } from "./dom.js";
import { api } from "./session.js";
import { field, form, textInput } from "./widgets.js";

/** The token itself is never shown. */
const HEADER = '-H "Authorization: Bearer $LATTISIGN_TOKEN"';

export function signPage() {
  const [name, message] = [textInput(), h("textarea", { rows: 3, value: "hello" })];
  const result = h("div");
  const sign = form("Sign", [field("Key name", name), field("Message", message)], async () => {
    result.replaceChildren();
    const [key, body] = [name.value.trim(), { message: toBase64(utf8(message.value)) }];
    const path = `${keyPath(key)}/sign`;
    const { signature, version, algorithm } = await api(path, body);
    const isPlain = root.protocol === "http:";
    const grpc = [
      ...(isPlain ? ["-plaintext"] : []),
      "-d",
      JSON.stringify({ key, ...body }),
      `${root.hostname}:${root.port || (isPlain ? 80 : 443)}`,
      "lattisign.v1.SigningService/Sign",
    ];
    fill(
      result,
      h("h2", {}, "Signature"),
      facts({ Version: String(version), Algorithm: algorithm }),
      field("In base64", h("textarea", { rows: 4, readOnly: true, value: signature })),
      h("h2", {}, "The same call over HTTP"),
      h(
        "pre",
        {},
        `curl ${HEADER} ${shellCommand(["-d", JSON.stringify(body), new URL(path, root).href])}`,
      ),
      h("h2", {}, "The same call over gRPC"),
      h("pre", {}, `grpcurl ${HEADER} ${shellCommand(grpc)}`),
    );
  });
  const note = h(
    "p",
    { className: "hint" },
    "This makes a real signature, which the audit log records.",
  );
  return [
    h("div", { className: "narrow" }, h("h1", {}, "Sign a test message"), note, sign, result),
  ];
}
