(async () => {
  const root = document.documentElement;
  const followTheme = () => root.classList.toggle("dark-mode", root.dataset.bsTheme === "dark");
  followTheme();
  document.addEventListener("kace:theme", followTheme);

  const domNode = document.getElementById("api-docs");
  const spec = await (await fetch(domNode.dataset.schema)).json();
  const resolve = (schema) => (schema.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema);

  // Only what is required, and no id: a made-up one may name a real endpoint, and start a paid job.
  function blank(schema) {
    const { type, properties, required = [], allOf } = resolve(schema);
    if (allOf) return blank(allOf[0]);
    if (properties) return Object.fromEntries(required.map((name) => [name, blank(properties[name])]));
    return { integer: 0, number: 0, boolean: false, array: [], object: {} }[[type].flat()[0]] ?? "";
  }

  for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
    for (const [mediaType, body] of Object.entries(operation.requestBody?.content ?? {})) {
      if (mediaType === "application/json") {
        body.example = blank(body.schema);
        continue;
      }
      for (const field of Object.values(resolve(body.schema).properties)) {
        if (!("default" in field)) field.example = field.type === "array" ? [] : "";
      }
    }
  }

  // The page calls the API with its login, but a copied curl line needs a token.
  const curl = (Original, { React }) => (props) => {
    const request = props.request.update("headers", (headers) =>
      headers.delete("X-CSRFToken").update("Authorization", (given) => given ?? "Bearer TOKEN"),
    );
    return React.createElement(Original, { ...props, request });
  };

  SwaggerUIBundle({
    domNode,
    spec,
    // Without the box "Send empty value", which starts ticked, an empty field is left out.
    plugins: [() => ({ wrapComponents: { curl }, components: { ParameterIncludeEmpty: () => null } })],
    deepLinking: true,
    // With every subject open, Swagger UI draws only the rows in view, and the browser cannot find the others.
    docExpansion: "none",
    defaultModelsExpandDepth: -1,
    validatorUrl: null,
    requestInterceptor(request) {
      request.headers["X-CSRFToken"] = document.body.dataset.csrfToken;
      return request;
    },
  });
})();
