from django.urls import include, path

urlpatterns = [path("", include("kace_web.pages.urls"))]
