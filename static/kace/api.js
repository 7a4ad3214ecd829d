(() => {
  const root = document.documentElement;
  const followTheme = () => root.classList.toggle("dark-mode", root.dataset.bsTheme === "dark");
  followTheme();
  document.addEventListener("kace:theme", followTheme);

  const domNode = document.getElementById("api-docs");
  SwaggerUIBundle({
    domNode,
    url: domNode.dataset.schema,
    deepLinking: true,
    defaultModelsExpandDepth: -1,
    validatorUrl: null,
    requestInterceptor(request) {
      request.headers["X-CSRFToken"] = document.body.dataset.csrfToken;
      return request;
    },
  });
})();
