// Swagger UI would fill every field of a form with a made-up value, and send the empty ones too.

const spec = await (await fetch(new URL("../openapi.json", import.meta.url))).json();

const { file, target, ...options } = spec.components.schemas.TrainForm.properties;
const blank = ([name, { description }]) => [name, { type: "string", description, default: "" }];
spec.components.schemas.TrainForm.properties = { file, ...Object.fromEntries(Object.entries({ target, ...options }).map(blank)) };

for (const { requestBody } of Object.values(spec.paths).flatMap(Object.values)) {
  const form = requestBody?.content["multipart/form-data"];
  if (form) requestBody.content = { "multipart/form-data": form, ...requestBody.content };
}

function withoutEmptyFields(request) {
  if (request.body instanceof FormData) {
    for (const [name, value] of [...request.body]) if (value === "") request.body.delete(name);
  }
  return request;
}

SwaggerUIBundle({
  spec,
  domNode: document.querySelector("main"),
  requestInterceptor: withoutEmptyFields,
  deepLinking: true,
  validatorUrl: null,
  defaultModelsExpandDepth: 0,
});
