// Shows the schema in Swagger UI. Every address is relative, so it works behind a path prefix.

const schema = await (await fetch("openapi.json")).json();
const url = new URL(".", location.href).href.replace(/\/$/, "");
SwaggerUIBundle({
  spec: { ...schema, servers: [{ url }] },
  dom_id: "#reference",
  validatorUrl: null,
});
